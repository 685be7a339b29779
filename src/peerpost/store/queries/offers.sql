-- name: to
SELECT * FROM offers WHERE session = :session ORDER BY rowid;

-- name: of
SELECT * FROM offers WHERE delivery = :delivery ORDER BY rowid;

-- name: get
SELECT * FROM offers WHERE token = :token;

-- name: add
INSERT INTO offers (
    token, delivery, notice, session, route, process, start, stop, is_last, digest, status,
    fragile, offered_at, began_turn, has_guide
) VALUES (
    :token, :delivery, :notice, :session, :route, :process, :start, :stop, :is_last, :digest,
    :status, :fragile, :offered_at, :began_turn, :has_guide
);

-- name: set_status
UPDATE offers SET status = :status, may_be_refused = :may_be_refused WHERE token = :token;

-- name: cut_short
UPDATE offers SET cut_by = :by, cut_at = :at, fragile = 0 WHERE token = :token;

-- name: mark_reminded
UPDATE offers SET reminded = 1 WHERE token = :token;

-- name: note_rest
UPDATE offers SET rested_s = :rested_s, looked_at = :at WHERE token = :token;

-- name: move
UPDATE offers SET session = :session WHERE token = :token;
UPDATE sessions SET bookmark = NULL WHERE id = :session;

-- name: clear_refusals
UPDATE offers SET may_be_refused = 0 WHERE session = :session AND may_be_refused;

-- name: drop_earlier_pages
DELETE FROM offers WHERE delivery = :delivery AND status != 'lost';

-- name: drop
DELETE FROM offers WHERE delivery = :delivery;

-- name: loss_outlook
-- Of what still waits: whether the process dropped any without a trace, and the most losses of a message.
SELECT coalesce(max(refusals), 0), coalesce(max(losses * (delivery IS NOT NULL)), 0) FROM (
    SELECT delivery, max(may_be_refused) AS refusals, count(*) AS losses FROM offers
    WHERE session = :session AND status = 'lost' AND process IS :process
        AND (
            (SELECT wakes FROM notices WHERE seq = notice)
            OR (SELECT is_open FROM deliveries WHERE id = delivery)
        )
    GROUP BY delivery, notice
);

-- name: has_business
-- The one question that a hook asks when there is no mail.
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open
    )
    OR EXISTS (SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL)
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = :session);

-- name: has_urgent_business
-- Whether a courier should keep looking. Quiet and held mail can wait for its slow poll.
SELECT
    EXISTS (SELECT 1 FROM deliveries WHERE recipient = :session AND state = 'queued' AND wakes)
    OR EXISTS (
        SELECT 1 FROM offers JOIN deliveries ON id = delivery
        WHERE session = :session AND state = 'offered'
    )
    OR EXISTS (
        SELECT 1 FROM notices
        WHERE session = :session AND told_at IS NULL AND audience = 'model' AND wakes
    )
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = :session);

-- name: has_more_to_offer
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open AND state != 'offered'
    )
    OR EXISTS (SELECT 1 FROM offers WHERE session = :session AND NOT is_last)
    OR EXISTS (
        SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL
            AND NOT EXISTS (SELECT 1 FROM offers WHERE notice = seq AND status != 'lost')
    );

-- name: has_work
-- Whether a courier has anything to do. A notice that wakes nobody waits for a hook.
SELECT
    EXISTS (SELECT 1 FROM deliveries WHERE recipient = :session AND is_open)
    OR EXISTS (SELECT 1 FROM offers WHERE session = :session AND notice AND status != 'lost')
    OR EXISTS (SELECT 1 FROM notices WHERE session = :session AND told_at IS NULL AND wakes)
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = :session);

-- name: busy_recipients
-- The sessions whose mail, notices or asks need looking after.
SELECT id FROM sessions
WHERE state != 'stopped' AND state = 'running' AND client NOT IN ('mailbox', 'remote') AND (
    EXISTS (SELECT 1 FROM deliveries WHERE recipient = sessions.id AND is_open AND wakes)
    OR EXISTS (SELECT 1 FROM offers WHERE session = sessions.id AND delivery AND status != 'lost')
    OR EXISTS (
        SELECT 1 FROM notices
        WHERE session = sessions.id AND told_at IS NULL AND audience = 'model' AND wakes
    )
    OR EXISTS (SELECT 1 FROM open_asks WHERE session = sessions.id)
)
UNION SELECT session FROM offers WHERE status = 'sent' OR status = 'accepted';

-- name: has_mail_in_flight
SELECT 1 FROM offers
WHERE session = :session AND delivery AND status IN ('sent', 'accepted', 'parked') LIMIT 1;

-- name: latest_to
SELECT token FROM offers WHERE session = :session ORDER BY rowid DESC LIMIT 1;
