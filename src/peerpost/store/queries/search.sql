-- name: session_places
SELECT id, client, cwd, transcript FROM sessions;

-- name: transcript_outline
-- It changes with the rows above, and is far cheaper to read.
SELECT CAST(concat(group_concat(ifnull(cwd, '')), group_concat(ifnull(transcript, ''))) AS BLOB)
FROM sessions;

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
