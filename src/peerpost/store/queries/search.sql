-- name: session_places
SELECT id, client, cwd, transcript FROM sessions;

-- name: transcript_outline
-- It changes with the rows above, or when an id joins a conversation, and is far cheaper to read.
SELECT
    CAST(concat(group_concat(ifnull(cwd, '')), group_concat(ifnull(transcript, ''))) AS BLOB),
    total(state_since)
FROM sessions;

-- name: messages_sent
-- But not what a person wrote through the same mailbox.
SELECT messages.id, recipient, body FROM messages CROSS JOIN deliveries ON message = seq
WHERE sender IN (:id, :agent) AND sender_mode != 'person';

-- name: barred_messages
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
