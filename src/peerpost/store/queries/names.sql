-- name: nickname
SELECT * FROM nicknames WHERE name = :name AND (ends_at IS NULL OR ends_at > :now);

-- name: answerers
-- Before each session stand how it answers and, for a nickname from before a rename, when it ends.
SELECT 'id', NULL, coalesce(conversation, id) FROM sessions WHERE id = :id
UNION ALL SELECT 'id', NULL, coalesce(conversation, id) FROM aliases JOIN sessions ON id = session
WHERE alias = :id
UNION ALL SELECT 'handle', NULL, coalesce(conversation, id) FROM sessions WHERE handle = :name
UNION ALL SELECT 'nickname', ends_at, coalesce(conversation, id)
FROM nicknames JOIN sessions ON id = session
WHERE name = :name AND (ends_at IS NULL OR ends_at > :now)
UNION ALL SELECT 'generated', NULL, coalesce(conversation, id)
FROM generated_names JOIN sessions ON id = session
WHERE name = :shown AND NOT EXISTS (
    SELECT 1 FROM claims WHERE session = id AND name = :shown AND outcome = 'granted'
);

-- name: known
SELECT name, session FROM nicknames WHERE ends_at IS NULL
UNION ALL SELECT handle, id FROM sessions WHERE client != 'remote' AND conversation IS NULL;

-- name: former
SELECT session, name, ends_at FROM nicknames WHERE ends_at > :now ORDER BY ends_at DESC;

-- name: claims
SELECT name, given_at, source, outcome FROM claims WHERE session = :session ORDER BY seq;

-- name: history
SELECT
    EXISTS (SELECT 1 FROM claims WHERE name = :name AND outcome = 'granted'),
    EXISTS (
        SELECT 1 FROM claims
        WHERE name = :name AND abs(given_at - :at) < 0.02 AND session != :session
            AND outcome != 'ignored' AND source = :source
    );

-- name: add_claim
INSERT INTO claims (session, name, given_at, source, outcome)
VALUES (:session, :name, :at, :source, :outcome);

-- name: retire
UPDATE nicknames SET ends_at = :ends_at
WHERE session = :session AND ends_at IS NULL AND name != :name RETURNING name;

-- name: grant
INSERT OR REPLACE INTO nicknames VALUES (:name, :session, :at, NULL);

-- name: inherit
UPDATE OR IGNORE nicknames SET session = :successor WHERE session = :session;

-- name: add_generated
INSERT OR IGNORE INTO generated_names VALUES (:name, :session);

-- name: bearers_of_generated
SELECT session FROM generated_names WHERE name = :name;

-- name: last_reached
SELECT session FROM name_uses WHERE sender = :sender AND name = :name;

-- name: note_use
INSERT OR REPLACE INTO name_uses VALUES (:sender, :name, :session);
