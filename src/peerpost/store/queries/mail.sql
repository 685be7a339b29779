-- name: add_message
INSERT INTO messages (id, sender, sender_mode, sent_at, reply_to, asks, hops, key, addressed, body)
VALUES (:id, :sender, :sender_mode, :at, :reply_to, :asks, :hops, :key, :addressed, :body)
RETURNING seq;

-- name: message
SELECT * FROM messages WHERE id = :id;

-- name: message_by_key
SELECT * FROM messages WHERE sender = :sender AND key = :key;

-- name: sender_of
SELECT sender FROM messages WHERE id = :id;

-- name: body
SELECT body FROM messages WHERE seq = :message;

-- name: preview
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

-- name: add_delivery
INSERT INTO deliveries (
    message, recipient, state, reason, wakes, looped, awaited, changed_at, expires_at, notes,
    outcome
) VALUES (
    :message, :recipient, :state, :reason, :wakes, :looped, :awaited, :at, :expires_at, :notes,
    :outcome
) RETURNING id;

-- name: get
SELECT * FROM mail WHERE id = :id;

-- name: deliveries_of
SELECT * FROM mail WHERE message_id = :id ORDER BY id;

-- name: open_for
SELECT * FROM mail WHERE recipient = :session AND is_open
ORDER BY message;

-- name: open_from
SELECT mail.* FROM deliveries INDEXED BY deliveries_open CROSS JOIN mail USING (id)
WHERE deliveries.is_open AND mail.sender = :sender
ORDER BY mail.id;

-- name: all_open
SELECT * FROM mail WHERE is_open ORDER BY expires_at;

-- name: oldest_open
-- Held mail first: a long queue for a parked session must not hide it.
SELECT * FROM mail WHERE is_open
ORDER BY state != 'held', NOT (wakes OR looped), id LIMIT :limit;

-- name: latest
SELECT * FROM mail ORDER BY id DESC LIMIT :limit;

-- name: unseen_from
SELECT mail.* FROM (
    SELECT id FROM deliveries INDEXED BY deliveries_open
    WHERE is_open
    UNION ALL SELECT id FROM deliveries INDEXED BY deliveries_ended
    WHERE ended_unseen
) CROSS JOIN mail USING (id)
WHERE sender = :sender ORDER BY mail.id DESC LIMIT :limit;

-- name: readable
SELECT * FROM mail WHERE recipient = :session AND state IN ('queued', 'offered', 'seen')
ORDER BY message DESC LIMIT :limit;

-- name: overdue
SELECT * FROM mail WHERE is_open AND expires_at <= :now;

-- name: from_guests
SELECT mail.* FROM messages INDEXED BY messages_from_guests CROSS JOIN mail ON mail.message = seq
WHERE messages.sender_mode = 'guest' AND recipient = :session AND state = 'queued'
    AND seq >= (SELECT min(message) FROM deliveries WHERE recipient = :session AND is_open)
ORDER BY seq;

-- name: replies
SELECT mail.* FROM messages CROSS JOIN mail ON mail.message = messages.seq
WHERE messages.reply_to = :id AND mail.recipient = :session ORDER BY mail.id;

-- name: unanswered_asks
SELECT * FROM mail WHERE recipient = :session AND awaited AND state = 'seen' ORDER BY message;

-- name: unread_from
SELECT message_id FROM mail
WHERE recipient = :session AND is_open AND state != 'held'
    AND sender = :sender
ORDER BY message LIMIT 20;

-- name: overtakers
SELECT messages.id FROM deliveries INDEXED BY deliveries_given CROSS JOIN messages ON seq = message
WHERE recipient = :session AND message > :message AND (state = 'offered' OR state = 'seen')
    AND sender = :sender
ORDER BY message LIMIT 20;

-- name: written_since
SELECT message_id FROM mail
WHERE recipient = :session AND message > :message AND sender = :sender AND reply_to IS NULL
ORDER BY message LIMIT 20;

-- name: last_mode_towards
SELECT sender_mode FROM mail WHERE recipient = :session AND sender = :sender
ORDER BY message DESC LIMIT 1;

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

-- name: open_counts
SELECT recipient, count(*) FROM deliveries
WHERE is_open GROUP BY recipient;

-- name: stuck_counts
SELECT recipient, sum(state = 'held'), sum(state = 'queued')
FROM deliveries INDEXED BY deliveries_stuck
WHERE state = 'held' OR (state = 'queued' AND looped) GROUP BY recipient;

-- name: sent_by
-- But not what a person wrote through the same mailbox.
SELECT messages.id, recipient, body FROM messages CROSS JOIN deliveries ON message = seq
WHERE sender IN (:id, :agent) AND sender_mode != 'person';

-- name: barred
-- Held or refused, or ended while held; but not what the reader wrote, or has been given.
SELECT sender, sent_at, body FROM messages
WHERE seq IN (
    SELECT message FROM deliveries
    WHERE state IN ('held', 'refused') OR (
        state IN ('expired', 'cancelled')
        AND EXISTS (SELECT 1 FROM events WHERE delivery = deliveries.id AND events.state = 'held')
    )
) AND sender != :reader AND NOT EXISTS (
    SELECT 1 FROM deliveries WHERE message = messages.seq AND recipient = :reader AND state = 'seen'
);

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
    events.detail, NULL AS preview
FROM events CROSS JOIN mail ON mail.id = events.delivery
WHERE :session IS NULL OR :session IN (mail.sender, mail.recipient)
ORDER BY events.seq DESC LIMIT :limit;

-- name: log_after
SELECT events.seq, events.at, mail.message_id, mail.sender, mail.recipient, events.state,
    events.detail, NULL AS preview
FROM events CROSS JOIN mail ON mail.id = events.delivery
WHERE events.seq > :after AND (:session IS NULL OR :session IN (mail.sender, mail.recipient))
ORDER BY events.seq LIMIT :limit;

-- name: head
-- What could be offered next, however long the queue: the first that are queued, the first of those
-- that wake, and all that has been offered but is not whole in the conversation yet.
SELECT * FROM mail WHERE expires_at > :now AND (:with_guests OR sender_mode != 'guest') AND id IN (
    SELECT id FROM (
        SELECT id FROM mail WHERE recipient = :session AND is_open AND state = 'queued'
            AND expires_at > :now AND (:with_guests OR sender_mode != 'guest')
        ORDER BY message LIMIT :limit
    )
    UNION SELECT id FROM (
        SELECT id FROM deliveries INDEXED BY deliveries_waking
        WHERE recipient = :session AND state = 'queued' AND wakes ORDER BY message LIMIT :limit
    )
    UNION SELECT delivery FROM offers WHERE session = :session AND (status = 'lost' OR NOT is_last)
) AND is_open ORDER BY message;

-- name: first_held
SELECT * FROM mail WHERE id IN (
    SELECT id FROM deliveries INDEXED BY deliveries_stuck
    WHERE recipient = :session AND (state = 'held' OR (state = 'queued' AND looped)) LIMIT :limit
) AND state = 'held' ORDER BY message;

-- name: unread
SELECT * FROM mail WHERE recipient = :session AND is_open AND state != 'held' AND expires_at > :now
ORDER BY message LIMIT :limit;

-- name: has_unread
-- Progress is no reason to end a wait.
SELECT 1 FROM deliveries
WHERE recipient = :session AND is_open AND state != 'held' AND expires_at > :now
    AND outcome IS NOT 'progress'
LIMIT 1;

-- name: unread_asks
SELECT * FROM mail WHERE id IN (
    SELECT id FROM deliveries INDEXED BY deliveries_awaited WHERE recipient = :session AND awaited
) AND is_open AND state != 'held' AND expires_at > :now;

-- name: has_answer_coming
SELECT 1 FROM mail
WHERE recipient = :session AND is_open AND message > :after AND state != 'held' AND wakes
    AND reply_to IS NOT NULL
LIMIT 1;
