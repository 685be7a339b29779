-- name: session_folders
SELECT id, cwd FROM sessions;

-- name: known_transcripts
SELECT transcript, id FROM sessions WHERE client = :client AND transcript IS NOT NULL;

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
