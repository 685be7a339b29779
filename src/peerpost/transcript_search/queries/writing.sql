-- name: stamps
SELECT key, id, stamp FROM sources;

-- name: revision
SELECT value FROM revision;

-- name: set_revision
UPDATE revision SET value = :revision;

-- name: source
SELECT id, stamp, mark, provisional_from FROM sources WHERE key = :key;

-- name: add_source
INSERT INTO sources (key) VALUES (:key) RETURNING id, stamp, mark, provisional_from;

-- name: set_mark
UPDATE sources SET stamp = NULL, mark = :mark, provisional_from = :provisional_from WHERE id = :id;

-- name: set_stamp
UPDATE sources SET stamp = :stamp WHERE key = :key;

-- name: drop_source
DELETE FROM sources WHERE id = :id;

-- name: last_piece
SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'pieces'), 0);

-- name: add_piece
INSERT INTO pieces (id, passage, source, at_ms, role) VALUES (?, ?, ?, ?, ?);

-- name: add_text
INSERT INTO texts (id, text) VALUES (?, ?);

-- name: add_trigrams
-- The padding lets the last two characters begin a trigram too, so that short queries find them.
INSERT INTO trigrams (rowid, folded) SELECT id, fold(text) || '  ' FROM texts WHERE id > :after;

-- name: merge_segments
INSERT INTO trigrams (trigrams, rank) VALUES ('merge', 500);  -- pages

-- name: count_trigram
INSERT INTO trigram_counts VALUES (?, 1) ON CONFLICT DO UPDATE SET pieces = pieces + 1;

-- name: drop_pieces
DELETE FROM trigrams WHERE rowid IN (SELECT id FROM pieces WHERE source = :id AND id >= :first);
DELETE FROM texts WHERE id IN (SELECT id FROM pieces WHERE source = :id AND id >= :first);
DELETE FROM pieces WHERE source = :id AND id >= :first RETURNING 1;
