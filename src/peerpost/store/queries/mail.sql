-- name: add_message
INSERT INTO messages (id, sender, sender_mode, sent_at, reply_to, asks, hops, key, addressed, body)
VALUES (:id, :sender, :sender_mode, :at, :reply_to, :asks, :hops, :key, :addressed, :body);

-- name: message
SELECT * FROM messages WHERE id = :id;

-- name: message_by_key
SELECT * FROM messages WHERE sender = :sender AND key = :key;

-- name: sender_of
SELECT sender FROM messages WHERE id = :id;

-- name: body
SELECT body FROM messages WHERE seq = :message;

-- name: add_delivery
INSERT INTO deliveries (
    message, recipient, state, reason, wakes, looped, awaited, changed_at, expires_at, notes
) VALUES (
    :message, :recipient, :state, :reason, :wakes, :looped, :awaited, :at, :expires_at, :notes
);

-- name: delivery
SELECT * FROM mail WHERE id = :id;

-- name: deliveries_of
SELECT * FROM mail WHERE message_id = :id ORDER BY id;

-- name: is_full
-- Counts only if enough messages have been written since the oldest unseen one.
WITH unseen AS NOT MATERIALIZED (
    SELECT message FROM deliveries
    WHERE recipient = :session AND is_open
)
SELECT CASE
    WHEN (SELECT max(seq) FROM messages) - (SELECT min(message) FROM unseen) >= :limit - 1
    THEN (SELECT count(*) FROM unseen) >= :limit
END;

-- name: open_mail
SELECT * FROM mail WHERE recipient = :session AND is_open
ORDER BY message;

-- name: stuck_counts
SELECT recipient, sum(state = 'held'), sum(state = 'queued')
FROM deliveries INDEXED BY deliveries_stuck
WHERE state = 'held' OR (state = 'queued' AND looped) GROUP BY recipient;

-- name: unread_from
SELECT message_id FROM mail
WHERE recipient = :session AND is_open AND state != 'held'
    AND sender = :sender
ORDER BY message LIMIT 20;

-- name: replies
SELECT mail.* FROM messages CROSS JOIN mail ON mail.message = messages.seq
WHERE messages.reply_to = :id AND mail.recipient = :session ORDER BY mail.id;

-- name: all_open_mail
SELECT * FROM mail WHERE is_open ORDER BY expires_at;

-- name: open_mail_from
SELECT mail.* FROM deliveries INDEXED BY deliveries_open CROSS JOIN mail USING (id)
WHERE deliveries.is_open AND mail.sender = :sender
ORDER BY mail.id;

-- name: unseen_mail_from
SELECT mail.* FROM (
    SELECT id FROM deliveries INDEXED BY deliveries_open
    WHERE is_open
    UNION ALL SELECT id FROM deliveries INDEXED BY deliveries_ended
    WHERE ended_unseen
) CROSS JOIN mail USING (id)
WHERE sender = :sender ORDER BY mail.id DESC LIMIT :limit;

-- name: readable_mail
SELECT * FROM mail WHERE recipient = :session AND state IN ('queued', 'offered', 'seen')
ORDER BY message DESC LIMIT :limit;

-- name: overtakers
SELECT message_id FROM mail
WHERE recipient = :session AND sender = :sender AND message > :message
    AND state IN ('offered', 'seen')
ORDER BY message LIMIT 20;

-- name: unanswered_asks
SELECT * FROM mail WHERE recipient = :session AND awaited AND state = 'seen' ORDER BY message;

-- name: mark_answered
UPDATE deliveries SET awaited = 0
WHERE message = (SELECT seq FROM messages WHERE id = :id) AND recipient = :session;
DELETE FROM open_asks
WHERE session = :session AND delivery IN (SELECT id FROM mail WHERE message_id = :id);
DELETE FROM notices INDEXED BY notices_untold
WHERE told_at IS NULL AND code IN ('unanswered', 'reminder')
    AND session IN (:session, (SELECT sender FROM messages WHERE id = :id))
    AND key = (SELECT CAST(id AS TEXT) FROM mail WHERE message_id = :id AND recipient = :session);

-- name: overdue_mail
SELECT * FROM mail WHERE is_open AND expires_at <= :now;

-- name: set_state
UPDATE deliveries
SET state = :state, evidence = :evidence, reason = :reason, changed_at = :at,
    awaited = awaited AND :state NOT IN ('expired', 'refused', 'cancelled')
WHERE id = :id;

-- name: approve
UPDATE deliveries SET approved = 1 WHERE id = :id;

-- name: set_notes
UPDATE deliveries SET notes = :notes WHERE id = :id;

-- name: readdress
UPDATE OR IGNORE deliveries SET recipient = :recipient, notes = :notes WHERE id = :id
RETURNING id;

-- name: add_event
INSERT INTO events (delivery, at, state, detail) VALUES (:delivery, :at, :state, :detail);

-- name: events_of
SELECT at, state, detail FROM events WHERE delivery = :delivery ORDER BY seq;

-- name: log
SELECT events.seq, events.at, mail.message_id, mail.sender, mail.recipient, events.state,
    events.detail
FROM events CROSS JOIN mail ON mail.id = events.delivery
WHERE :session IS NULL OR :session IN (mail.sender, mail.recipient)
ORDER BY events.seq DESC LIMIT :limit;

-- name: log_after
SELECT events.seq, events.at, mail.message_id, mail.sender, mail.recipient, events.state,
    events.detail
FROM events CROSS JOIN mail ON mail.id = events.delivery
WHERE events.seq > :after AND (:session IS NULL OR :session IN (mail.sender, mail.recipient))
ORDER BY events.seq LIMIT :limit;

-- name: rule_for
SELECT coalesce(
    (SELECT rule FROM policies WHERE session = :session AND sender = :sender),
    (SELECT rule FROM policies WHERE session = '*' AND sender = :sender),
    (SELECT rule FROM policies WHERE session = :session AND sender = '*'),
    (SELECT rule FROM policies WHERE session = '*' AND sender = '*')
);

-- name: policies
SELECT session, sender, rule FROM policies;

-- name: set_policy
INSERT OR REPLACE INTO policies VALUES (:session, :sender, :rule);

-- name: drop_policy
DELETE FROM policies WHERE session = :session AND sender = :sender;

-- name: inherit_policies
INSERT OR IGNORE INTO policies
SELECT iif(session = :session, :successor, session), iif(sender = :session, :successor, sender),
    rule
FROM policies WHERE :session IN (session, sender);
