-- name: has_business
-- The one question that a hook asks when there is no mail.
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open
    )
    OR EXISTS (SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL)
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = :session);

-- name: has_more_to_offer
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open AND state != 'offered'
    )
    OR EXISTS (SELECT 1 FROM offers WHERE session = :session AND NOT is_last)
    OR EXISTS (SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL);

-- name: offers
SELECT * FROM offers WHERE session = :session ORDER BY rowid;

-- name: offers_of
SELECT * FROM offers WHERE delivery = :delivery ORDER BY rowid;

-- name: offer
SELECT * FROM offers WHERE token = :token;

-- name: add_offer
INSERT INTO offers (
    token, delivery, session, route, process, start, stop, is_last, digest, status, fragile,
    offered_at
) VALUES (
    :token, :delivery, :session, :route, :process, :start, :stop, :is_last, :digest, 'sent',
    :fragile, :at
);

-- name: set_offer_status
UPDATE offers SET status = :status WHERE token = :token;

-- name: cut_offer_short
UPDATE offers SET cut_by = :by, cut_at = :at, fragile = 0 WHERE token = :token;

-- name: mark_reminded
UPDATE offers SET reminded = 1 WHERE token = :token;

-- name: drop_earlier_pages
DELETE FROM offers WHERE delivery = :delivery AND status != 'lost';

-- name: drop_offers
DELETE FROM offers WHERE delivery = :delivery;

-- name: add_notice
INSERT OR IGNORE INTO notices (session, code, key, text, audience, wakes, created_at)
VALUES (:session, :code, :key, :text, :audience, :wakes, :at) RETURNING seq;

-- name: untold_notices
SELECT seq, code, text, wakes FROM notices
WHERE session = :session AND audience = :audience AND told_at IS NULL
ORDER BY wakes DESC, seq LIMIT :limit;

-- name: set_told
UPDATE notices SET told_at = :at WHERE seq = :seq;

-- name: withdraw_notice
DELETE FROM notices
WHERE session = :session AND code = :code AND key = :key AND told_at IS NULL;

-- name: notice
SELECT seq FROM notices WHERE session = :session AND code = :code AND key = :key;

-- name: has_urgent_business
-- Whether a courier should keep looking. Quiet and held mail can wait for its slow poll.
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open
            AND (state = 'offered' OR (state = 'queued' AND wakes))
    )
    OR EXISTS (SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL AND wakes)
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = :session);

-- name: untended_recipients
SELECT id FROM sessions
WHERE state = 'running' AND client NOT IN ('mailbox', 'remote') AND EXISTS (
    SELECT 1 FROM mail
    WHERE recipient = sessions.id AND is_open AND sender = :sender
)
UNION SELECT session FROM open_asks JOIN mail ON mail.id = delivery WHERE sender = :sender;
