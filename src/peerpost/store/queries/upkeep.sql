-- name: chore_done_at
SELECT done_at FROM chores WHERE name = :name;

-- name: finish_chore
INSERT OR REPLACE INTO chores VALUES (:name, :at);

-- name: drop_chore
DELETE FROM chores WHERE name = :name;

-- name: prune_messages
DELETE FROM messages WHERE seq IN (
    SELECT seq FROM messages
    -- Stopping at the first recent message spares a scan of all history.
    WHERE seq < coalesce((SELECT min(seq) FROM messages WHERE sent_at BETWEEN :before AND :now), 1 << 62)
    AND NOT EXISTS (
        SELECT 1 FROM deliveries
        WHERE message = messages.seq
            AND (is_open OR changed_at >= :before 
                OR id IN (SELECT delivery FROM tasks WHERE state = 'open'))
    )
    LIMIT :limit
) RETURNING seq;

-- name: prune_leftovers
DELETE FROM notices WHERE told_at < :before;
DELETE FROM nicknames WHERE ends_at < :before;
DELETE FROM edits WHERE at < :edits_before;

-- name: version
-- The first changes when another connection has written, and the second when this one has.
PRAGMA data_version;
SELECT total_changes();

-- name: roots
SELECT path FROM roots WHERE client = :client;

-- name: add_root
INSERT OR IGNORE INTO roots VALUES (:client, :path);

-- name: memos
SELECT key, value FROM memos WHERE client = :client AND kind = :kind;

-- name: memo
SELECT value FROM memos WHERE client = :client AND kind = :kind AND key = :key;

-- name: set_memo
INSERT OR REPLACE INTO memos VALUES (:client, :kind, :key, :value);
