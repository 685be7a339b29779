-- name: link
-- No row unless this profile knows a hub: the one question that one machine alone is asked.
SELECT link.* FROM (SELECT 1 FROM hubs LIMIT 1) LEFT JOIN link;

-- name: note_link_start
INSERT OR REPLACE INTO link (id, started_at) VALUES (1, :at);

-- name: set_link
INSERT OR REPLACE INTO link VALUES (1, :process, :at, :mail_port, :survey_port, :foreground, 0, 0);

-- name: set_link_caught_up
UPDATE link SET is_caught_up = 1;

-- name: ask_link_to_end
UPDATE link SET must_end = 1 WHERE NOT is_foreground;

-- name: drop_link
DELETE FROM link WHERE process = :process;

-- name: link_has_work
SELECT EXISTS (SELECT 1 FROM outbox WHERE phase IN ('unposted', 'posted'))
    OR EXISTS (SELECT 1 FROM arrivals WHERE NOT is_reported AND hub IN (SELECT id FROM hubs))
    OR EXISTS (
        SELECT 1 FROM tasks INDEXED BY tasks_open
        WHERE state = 'open' AND asker LIKE 'did:%' AND stall LIKE 'stopped%' AND NOT is_told
    );

-- name: hubs
SELECT * FROM hubs ORDER BY id;

-- name: hub
SELECT * FROM hubs WHERE id = :id;

-- name: hub_troubles
SELECT trouble FROM hubs;

-- name: add_hub
INSERT INTO hubs (addresses, pin) VALUES (:addresses, :pin) RETURNING id;

-- name: replace_hub
UPDATE hubs
SET addresses = :addresses, pin = :pin, token = NULL, trouble = NULL, generation = generation + 1
WHERE id = :id;

-- name: set_hub_login
UPDATE hubs SET addresses = :addresses, token = :token WHERE id = :id AND generation = :generation;

-- name: hub_state
SELECT (SELECT group_concat(contact, ' ') FROM spaces WHERE hub = :id), mark, route
FROM hubs WHERE id = :id;

-- name: set_hub_mark
UPDATE hubs SET mark = :mark WHERE id = :id AND mark IS :was;

-- name: set_hub_route
UPDATE hubs SET route = :route WHERE id = :id AND route IS :was;

-- name: set_hub_trouble
UPDATE hubs SET trouble = :trouble WHERE id = :id AND generation = :generation;

-- name: drop_unused_hubs
DELETE FROM hubs WHERE id NOT IN (SELECT hub FROM spaces);

-- name: joined
SELECT * FROM spaces ORDER BY is_home DESC, name;

-- name: home
SELECT name FROM spaces WHERE is_home;

-- name: set_space
INSERT OR REPLACE INTO spaces (name, hub, is_home, registered_name)
VALUES (:name, :hub, :is_home, :registered_name);

-- name: set_contact
UPDATE spaces SET contact = :contact WHERE name = :space;

-- name: drop_space
DELETE FROM spaces WHERE name = :name;

-- name: set_registration
UPDATE spaces SET registered_name = :name, revision = :revision, trouble = NULL
WHERE name = :space AND is_home;

-- name: set_registration_trouble
UPDATE spaces SET trouble = :trouble WHERE name = :space AND is_home;

-- name: shares
SELECT name FROM shares WHERE kind = :kind ORDER BY name;

-- name: add_share
INSERT OR IGNORE INTO shares VALUES ('folder', :folder);

-- name: drop_shares
DELETE FROM shares WHERE :name IS NULL OR name = :name;

-- name: has_sharing_news
SELECT 1 FROM spaces WHERE must_explain_sharing;

-- name: shown_sharing_news
SELECT 1 FROM notices WHERE code = 'sharing' AND told_at IS NOT NULL;

-- name: end_sharing_news
UPDATE spaces SET must_explain_sharing = 0;
DELETE FROM notices WHERE code = 'sharing' AND told_at IS NULL;

-- name: own_running_sessions
SELECT id, client FROM sessions WHERE state = 'running' AND client != 'remote';

-- name: published
SELECT session, card FROM published;

-- name: published_card
SELECT card FROM published WHERE session = :session;

-- name: set_published
INSERT OR REPLACE INTO published VALUES (:session, :card);

-- name: drop_published
DELETE FROM published WHERE :session IS NULL OR session = :session;

-- name: sessions_to_watch
SELECT id FROM sessions WHERE state != 'stopped' AND client != 'remote'
UNION SELECT session FROM nicknames;

-- name: sessions_to_publish
SELECT id FROM named_sessions WHERE client != 'remote'
ORDER BY state = 'stopped', nickname IS NULL, active_at DESC;
