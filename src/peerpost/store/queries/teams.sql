-- name: open_asks
SELECT * FROM open_asks WHERE session = :session;

-- name: open_ask
INSERT OR REPLACE INTO open_asks VALUES (:delivery, :session, :process, :since, :reminded);

-- name: close_ask
DELETE FROM open_asks WHERE delivery = :delivery RETURNING delivery;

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

-- name: watches_by
SELECT * FROM watches WHERE watcher = :watcher;

-- name: watchers_of
SELECT watcher FROM watches WHERE session = :session;

-- name: set_watch
INSERT OR REPLACE INTO watches VALUES (:watcher, :session, :event, :condition, :since);

-- name: drop_watch
DELETE FROM watches WHERE watcher = :watcher AND session = :session RETURNING event;
