-- name: stamps
SELECT key, id, stamp, folders FROM sources;

-- name: revision
SELECT value FROM revision;

-- name: set_revision
UPDATE revision SET value = :revision;

-- name: source
SELECT id, stamp, mark, provisional_from FROM sources WHERE key = :key;

-- name: add_source
INSERT INTO sources (key) VALUES (:key) RETURNING id, stamp, mark, provisional_from;

-- name: set_mark
UPDATE sources
SET stamp = NULL, mark = :mark, provisional_from = :provisional_from, folders = :folders
WHERE id = :id;

-- name: set_stamp
UPDATE sources SET stamp = :stamp WHERE key = :key;

-- name: drop_source
DELETE FROM sources WHERE id = :id;

-- name: last_piece
SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'pieces'), 0);

-- name: add_piece
INSERT INTO pieces (id, passage, source, at_ms, role, is_dated) VALUES (?, ?, ?, ?, ?, ?);

-- name: add_text
INSERT INTO texts (id, text) VALUES (?, ?);

-- name: add_trigrams
-- The padding lets the last two characters begin a trigram too, so that short queries find them.
INSERT INTO trigrams (rowid, folded) SELECT id, fold(text) || '  ' FROM texts WHERE id > :after;

-- name: merge_segments
INSERT INTO trigrams (trigrams, rank) VALUES ('merge', 500);  -- pages

-- name: count_trigram
INSERT INTO trigram_counts VALUES (:bucket, 1) ON CONFLICT DO UPDATE SET pieces = pieces + 1;

-- name: counted_texts
SELECT text FROM pieces JOIN texts USING (id)
WHERE source = :id AND id >= :first AND id % :every = 0;

-- name: uncount_trigram
UPDATE trigram_counts SET pieces = pieces - 1 WHERE bucket = :bucket;
DELETE FROM trigram_counts WHERE bucket = :bucket AND pieces = 0;

-- name: deletions
SELECT made, out_of_trigrams, out_of_log FROM deletions;

-- name: note_deletion
UPDATE deletions SET made = made + 1;

-- name: rewrite_trigrams
-- Far quicker than FTS5's secure-delete, which rewrites a page for each trigram of each piece.
INSERT INTO trigrams (trigrams) VALUES ('optimize');
UPDATE deletions SET out_of_trigrams = made;

-- name: note_log_emptied
UPDATE deletions SET out_of_log = :deletions;

-- name: drop_pieces
DELETE FROM trigrams WHERE rowid IN (SELECT id FROM pieces WHERE source = :id AND id >= :first);
DELETE FROM texts WHERE id IN (SELECT id FROM pieces WHERE source = :id AND id >= :first);
DELETE FROM pieces WHERE source = :id AND id >= :first;
