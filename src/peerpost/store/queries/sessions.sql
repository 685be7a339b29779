-- name: profiles
SELECT name FROM profiles ORDER BY seq DESC;

-- name: set_profile
INSERT OR REPLACE INTO profiles (name) VALUES (:name);

-- name: roots
SELECT path FROM roots WHERE client = :client;

-- name: add_root
INSERT OR IGNORE INTO roots VALUES (:client, :path);

-- name: memos
SELECT key, value FROM memos WHERE client = :client AND kind = :kind;

-- name: memo
SELECT value FROM memos WHERE client = :client AND kind = :kind AND key = :key;

-- name: set_memo
INSERT OR REPLACE INTO memos VALUES (:client, :kind, :key, :value);

-- name: session
SELECT * FROM named_sessions WHERE id = :id;

-- name: session_by_handle
SELECT * FROM named_sessions WHERE handle = :handle;

-- name: session_by_alias
SELECT * FROM named_sessions WHERE id = (SELECT session FROM aliases WHERE alias = :alias);

-- name: live_sessions
SELECT * FROM named_sessions WHERE state != 'stopped' AND client = :client;

-- name: roster_outline
-- Whether a hub is known; the rest changes when a session or a config root has been come upon.
SELECT
    EXISTS (SELECT 1 FROM hubs),
    (SELECT group_concat(id) FROM sessions WHERE state != 'stopped' AND client != 'remote'),
    (SELECT group_concat(path) FROM roots);

-- name: all_sessions
SELECT * FROM named_sessions WHERE client != 'remote';

-- name: add_session
INSERT INTO sessions (id, client, handle, state, state_since, active_at)
VALUES (:id, :client, :handle, :state, :at, :at);

-- name: update_session
UPDATE sessions
SET state = :state, state_since = :state_since, active_at = :active_at, archived = :archived,
    root = :root, cwd = :cwd, surface = :surface, transcript = :transcript,
    display_name = :display_name, title = :title, process = :process
WHERE id = :id;

-- name: add_alias
INSERT OR REPLACE INTO aliases VALUES (:alias, :session);

-- name: set_mode
UPDATE sessions SET mode = :mode, mode_process = :process WHERE id = :id;

-- name: turn_hops
SELECT turn_hops FROM sessions WHERE id = :id;

-- name: set_turn_hops
UPDATE sessions SET turn_hops = :hops WHERE id = :id;

-- name: end_turn
UPDATE sessions SET turn_ended_at = :at WHERE id = :id;

-- name: fail_turn
UPDATE sessions SET turn_failed_at = :at WHERE id = :id;

-- name: set_rung
UPDATE sessions SET rung_at = :at WHERE id = :id;

-- name: set_bookmark
UPDATE sessions SET bookmark = :bookmark WHERE id = :id;

-- name: note_last_moment
UPDATE sessions SET active_at = :at WHERE id = :id;

-- name: touch_mailbox
UPDATE sessions SET active_at = :at, cwd = :cwd WHERE id = :id;

-- name: previous_session_of_process
SELECT * FROM named_sessions WHERE process = :process AND id != :id
ORDER BY state = 'stopped', state_since DESC LIMIT 1;

-- name: set_successor
UPDATE sessions SET successor = :successor WHERE id = :id;

-- name: predecessors
WITH RECURSIVE earlier (id) AS (
    SELECT id FROM sessions WHERE successor = :id
    UNION SELECT sessions.id FROM sessions JOIN earlier ON sessions.successor = earlier.id
)
SELECT id FROM earlier;

-- name: listeners
SELECT * FROM listeners WHERE session = :session ORDER BY seq;

-- name: all_listeners
SELECT * FROM listeners;

-- name: add_listener
INSERT INTO listeners (session, role, port, process, client_process, question)
VALUES (:session, :role, :port, :process, :client_process, :question) RETURNING seq;

-- name: drop_listener
DELETE FROM listeners WHERE seq = :seq;

-- name: recent_editors
SELECT session, at FROM edits WHERE path = :path AND session != :session AND at > :since;

-- name: note_edit
INSERT OR REPLACE INTO edits VALUES (:path, :session, :at);

-- name: unstopped_sessions
SELECT * FROM named_sessions WHERE state != 'stopped' AND client != 'remote';
