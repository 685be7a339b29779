-- name: rule_for
SELECT coalesce(
    (SELECT rule FROM policies WHERE session = :session AND sender = :sender),
    (SELECT rule FROM policies WHERE session = '*' AND sender = :sender),
    (SELECT rule FROM policies WHERE session = :session AND sender = '*'),
    (SELECT rule FROM policies WHERE session = '*' AND sender = '*')
);

-- name: rule_for_remote_sender
-- Accepting everyone is not accepting another profile.
SELECT rule FROM policies
WHERE session IN (:session, '*')
    AND (sender IN (:sender, :profile) OR (sender = '*' AND rule != 'accept'))
ORDER BY sender = '*', sender = :profile, session = '*' LIMIT 1;

-- name: policies
SELECT session, sender, rule FROM policies;

-- name: set_policy
INSERT OR REPLACE INTO policies VALUES (:session, :sender, :rule);

-- name: drop_policy
DELETE FROM policies WHERE session = :session AND sender = :sender;

-- name: inherit
-- Its policies, groups, watchers, wakeability and workers, and its being a worker.
UPDATE sessions SET started_by = :successor WHERE started_by = :session;
UPDATE sessions SET started_by = (SELECT started_by FROM sessions WHERE id = :session)
WHERE id = :successor AND started_by IS NULL;
UPDATE sessions SET started_by = NULL WHERE id = :session;
UPDATE OR IGNORE launches SET session = :successor WHERE session = :session;
INSERT OR IGNORE INTO policies
SELECT iif(session = :session, :successor, session), iif(sender = :session, :successor, sender),
    rule
FROM policies WHERE :session IN (session, sender);
UPDATE OR REPLACE group_members SET session = :successor WHERE session = :session;
UPDATE OR REPLACE watches SET session = :successor WHERE session = :session;
UPDATE OR REPLACE wakeable SET subject = :successor WHERE subject = :session;

-- name: wakeable
SELECT subject FROM wakeable;

-- name: add_wakeable
INSERT OR IGNORE INTO wakeable VALUES (:subject);

-- name: drop_wakeable
DELETE FROM wakeable WHERE subject = :subject;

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

-- name: watches_by
SELECT * FROM watches WHERE watcher = :watcher;

-- name: watchers_of
SELECT watcher FROM watches WHERE session = :session;

-- name: set_watch
INSERT OR REPLACE INTO watches VALUES (:watcher, :session, :event, :condition, :since);

-- name: drop_watch
DELETE FROM watches WHERE watcher = :watcher AND session = :session RETURNING event;

-- name: recent_editors
SELECT session, at FROM edits WHERE path = :path AND session != :session AND at > :since;

-- name: note_edit
INSERT OR REPLACE INTO edits VALUES (:path, :session, :at);
