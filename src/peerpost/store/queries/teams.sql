-- name: open_asks
SELECT * FROM open_asks WHERE session = :session;

-- name: open_ask
INSERT OR REPLACE INTO open_asks VALUES (:delivery, :session, :process, :since, :reminded);

-- name: close_ask
DELETE FROM open_asks
WHERE (delivery, process, since, reminded) IS (:delivery, :process, :since, :reminded)
RETURNING delivery;

-- name: begin_turn
-- How the last turn ended says nothing of this one.
UPDATE sessions SET turn_ended_at = NULL, turn_failed_at = NULL WHERE id = :id;

-- name: written_since
SELECT message_id FROM mail
WHERE recipient = :session AND message > :message AND sender = :sender AND reply_to IS NULL
ORDER BY message LIMIT 20;

-- name: last_mode_towards
SELECT sender_mode FROM mail WHERE recipient = :session AND sender = :sender
ORDER BY message DESC LIMIT 1;

-- name: recent_wakes
SELECT count(*) FROM wakes
WHERE session = :session AND sender = :sender AND at BETWEEN :now - 60 AND :now;

-- name: note_wake
DELETE FROM wakes WHERE session = :session AND at < :now - 60;
INSERT INTO wakes VALUES (:session, :sender, :now);

-- name: group_names
SELECT DISTINCT name FROM group_members ORDER BY name;

-- name: group_members
SELECT named_sessions.* FROM group_members JOIN named_sessions ON id = session
WHERE group_members.name = :name ORDER BY handle;

-- name: join_group
INSERT OR IGNORE INTO group_members VALUES (:name, :session);

-- name: leave_group
DELETE FROM group_members WHERE name = :name AND session = :session;

-- name: inherit_places
UPDATE OR REPLACE group_members SET session = :successor WHERE session = :session;
UPDATE OR REPLACE watches SET session = :successor WHERE session = :session;
UPDATE OR REPLACE wakeable SET subject = :successor WHERE subject = :session;

-- name: watches_by
SELECT * FROM watches WHERE watcher = :watcher;

-- name: watchers_of
SELECT watcher FROM watches WHERE session = :session;

-- name: set_watch
INSERT OR REPLACE INTO watches VALUES (:watcher, :session, :event, :condition, :since);

-- name: drop_watch
DELETE FROM watches WHERE watcher = :watcher AND session = :session RETURNING event;

-- name: store_version
-- The first changes when another connection has written, and the second when this one has.
PRAGMA data_version;
SELECT total_changes();

-- name: latest_mail
SELECT * FROM mail ORDER BY id DESC LIMIT :limit;

-- name: oldest_open_mail
-- Held mail first: a long queue for a parked session must not hide it.
SELECT * FROM mail WHERE is_open
ORDER BY state != 'held', NOT (wakes OR looped), id LIMIT :limit;

-- name: open_counts
SELECT recipient, count(*) FROM deliveries
WHERE is_open GROUP BY recipient;

-- name: lately_stopped
SELECT id FROM named_sessions
WHERE state = 'stopped' AND nickname IS NOT NULL AND state_since > :since;

-- name: opening
SELECT substr(body, 1, :chars) FROM messages WHERE seq = :message;

-- name: thread
WITH RECURSIVE
    earlier (id, reply_to) AS (
        SELECT id, reply_to FROM messages WHERE id = :id
        UNION SELECT messages.id, messages.reply_to
        FROM messages JOIN earlier ON messages.id = earlier.reply_to
    ),
    related (id) AS (
        SELECT id FROM earlier
        UNION SELECT messages.id FROM messages JOIN related ON messages.reply_to = related.id
    )
SELECT id FROM messages WHERE id IN related ORDER BY seq;
