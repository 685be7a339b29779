-- name: profiles
SELECT name FROM profiles ORDER BY seq DESC;

-- name: set_profile
INSERT OR REPLACE INTO profiles (name) VALUES (:name);

-- name: get
-- The conversation, by any of its ids.
SELECT * FROM named_sessions
WHERE id = (SELECT coalesce(conversation, id) FROM sessions WHERE id = :id);

-- name: by_handle
SELECT * FROM named_sessions
WHERE id = (SELECT coalesce(conversation, id) FROM sessions WHERE handle = :handle);

-- name: by_alias
SELECT * FROM named_sessions WHERE id = (SELECT session FROM aliases WHERE alias = :alias);

-- name: unstopped_of
SELECT * FROM named_sessions WHERE state != 'stopped' AND client = :client;

-- name: unstopped
SELECT * FROM named_sessions WHERE state != 'stopped' AND client != 'remote';

-- name: showing
SELECT id FROM sessions INDEXED BY sessions_live WHERE state != 'stopped' AND display_name = :name;

-- name: everyone
SELECT * FROM named_sessions WHERE client != 'remote' AND conversation IS NULL;

-- name: lately_stopped
SELECT id FROM named_sessions
WHERE state = 'stopped' AND nickname IS NOT NULL AND state_since > :since;

-- name: others_of_process
SELECT * FROM named_sessions WHERE process = :process AND id != :id AND conversation IS NULL;

-- name: previous_of_process
SELECT * FROM named_sessions WHERE process = :process AND id != :id AND conversation IS NULL
ORDER BY state = 'stopped', state_since DESC LIMIT 1;

-- name: predecessors
WITH RECURSIVE earlier (id) AS (
    SELECT id FROM sessions WHERE successor = :id
    UNION SELECT sessions.id FROM sessions JOIN earlier ON sessions.successor = earlier.id
)
SELECT id FROM earlier;

-- name: later_ids
-- Of the given ids, those that continue a conversation: each with that one, oldest first.
SELECT id, conversation FROM sessions INDEXED BY sqlite_autoindex_sessions_1
WHERE id IN (SELECT value FROM json_each(:ids)) AND conversation IS NOT NULL
ORDER BY state_since;

-- name: ids_of
SELECT id FROM sessions WHERE conversation = :id ORDER BY state_since DESC;

-- name: places
SELECT id, client, cwd, transcript FROM sessions;

-- name: outline
-- It changes with the rows above, or when an id joins a conversation, and is far cheaper to read.
SELECT
    CAST(concat(group_concat(ifnull(cwd, '')), group_concat(ifnull(transcript, ''))) AS BLOB),
    total(state_since)
FROM sessions;

-- name: add
INSERT INTO sessions (id, client, handle, state, state_since, active_at)
VALUES (:id, :client, :handle, :state, :at, :at);

-- name: update
UPDATE sessions
SET state = :state, state_since = :state_since, active_at = :active_at, archived = :archived,
    root = :root, cwd = :cwd, surface = :surface, transcript = :transcript,
    display_name = :display_name, title = :title, process = :process, client_id = :client_id,
    forgotten_at = :forgotten_at, client = :client
WHERE id = :id;

-- name: add_alias
INSERT OR REPLACE INTO aliases VALUES (:alias, :session);

-- name: set_successor
UPDATE sessions SET successor = :successor WHERE id = :id;

-- name: join_conversation
-- All that belonged to the later row passes to the earlier one.
UPDATE sessions SET client_id = :present WHERE id = :earlier;
UPDATE sessions SET successor = (SELECT successor FROM sessions WHERE id = :later)
WHERE id = :earlier AND successor IS NULL;
UPDATE sessions SET successor = :earlier WHERE successor = :later;
UPDATE sessions SET conversation = :earlier WHERE conversation = :later;
UPDATE sessions
SET conversation = :earlier, state = 'stopped', state_since = :at, process = NULL, successor = NULL
WHERE id = :later;
UPDATE nicknames SET ends_at = :name_ends_at
WHERE session = :earlier AND ends_at IS NULL
    AND EXISTS (SELECT 1 FROM nicknames WHERE session = :later AND ends_at IS NULL);
UPDATE nicknames SET session = :earlier WHERE session = :later;
UPDATE claims SET session = :earlier WHERE session = :later;
UPDATE aliases SET session = :earlier WHERE session = :later;
UPDATE OR IGNORE generated_names SET session = :earlier WHERE session = :later;
DELETE FROM generated_names WHERE session = :later;
UPDATE name_uses SET session = :earlier WHERE session = :later;
UPDATE OR IGNORE messages SET sender = :earlier WHERE sender = :later;
UPDATE OR IGNORE deliveries SET recipient = :earlier WHERE recipient = :later;
UPDATE tasks SET asker = :earlier WHERE asker = :later;
UPDATE offers SET session = :earlier WHERE session = :later;
UPDATE open_asks SET session = :earlier WHERE session = :later;
UPDATE OR IGNORE notices SET session = :earlier WHERE session = :later;
UPDATE OR IGNORE shares SET name = :earlier WHERE kind = 'session' AND name = :later;
UPDATE listeners SET session = :earlier WHERE session = :later;
UPDATE OR REPLACE watches SET watcher = :earlier WHERE watcher = :later;

-- name: set_mode
UPDATE sessions SET mode = :mode, mode_process = :process WHERE id = :id;

-- name: set_guided
UPDATE sessions SET guided_process = :process WHERE id = :id;

-- name: turn_hops
SELECT turn_hops FROM sessions WHERE id = :id;

-- name: set_turn_hops
UPDATE sessions SET turn_hops = :hops WHERE id = :id;

-- name: begin_turn
-- How the last turn ended says nothing of this one.
UPDATE sessions SET turn_ended_at = NULL, turn_failed_at = NULL WHERE id = :id;

-- name: end_turn
UPDATE sessions SET turn_ended_at = :at WHERE id = :id;

-- name: fail_turn
UPDATE sessions SET turn_failed_at = :at WHERE id = :id;

-- name: set_bookmark
UPDATE sessions SET bookmark = :bookmark WHERE id = :id;

-- name: note_last_moment
UPDATE sessions SET active_at = :at WHERE id = :id;

-- name: touch_mailbox
UPDATE sessions SET active_at = :at, cwd = :cwd WHERE id = :id;

-- name: set_rung
UPDATE sessions SET rung_at = :at WHERE id = :id;

-- name: wake_attempt
SELECT * FROM wake_attempts WHERE session = :session AND process IS :process;

-- name: note_wake_attempt
INSERT INTO wake_attempts VALUES (:session, :process, :at, :failure)
ON CONFLICT DO UPDATE SET
    since = iif(process IS :process, since, :at), process = :process, failure = :failure;

-- name: note_wake_answered
DELETE FROM wake_attempts WHERE session = :id;
UPDATE sessions SET rung_at = NULL WHERE id = :id AND rung_at IS NOT NULL;

-- name: listeners
SELECT * FROM listeners WHERE session = :session ORDER BY seq;

-- name: all_listeners
SELECT * FROM listeners;

-- name: listener_ports
SELECT port FROM listeners;

-- name: add_listener
INSERT INTO listeners (session, role, port, process, client_process, question, program)
VALUES (:session, :role, :port, :process, :client_process, :question, :program) RETURNING seq;

-- name: drop_listener
-- In a store that has been replaced since, the number may be another's.
DELETE FROM listeners WHERE seq = :seq AND process = :process;

-- name: drop_courier
DELETE FROM listeners WHERE role = 'courier' AND process = :process;

-- name: has_courier
SELECT 1 FROM listeners WHERE session = :session AND role = 'courier' AND process = :process;
