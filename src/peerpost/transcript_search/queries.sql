-- name: sources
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
INSERT INTO pieces (id, passage, source, at_ms, role, is_dated)
VALUES (:id, :passage, :source, :at_ms, :role, :is_dated);
INSERT INTO texts (id, text) VALUES (:id, :text);

-- name: add_trigrams
-- The padding lets the last two characters begin a trigram too, so that short queries find them.
INSERT INTO trigrams (rowid, folded) SELECT id, fold(text) || '  ' FROM texts WHERE id > :after;

-- name: merge_segments
INSERT INTO trigrams (trigrams, rank) VALUES ('merge', 500);  -- pages

-- name: count_trigrams
INSERT INTO trigram_counts SELECT value, 1 FROM json_each(:buckets) WHERE true
ON CONFLICT DO UPDATE SET pieces = pieces + 1;

-- name: counted_texts
SELECT text FROM pieces JOIN texts USING (id)
WHERE source = :id AND id >= :first AND id % :every = 0;

-- name: uncount_trigrams
UPDATE trigram_counts SET pieces = pieces - 1 WHERE bucket IN (SELECT value FROM json_each(:buckets));
DELETE FROM trigram_counts WHERE bucket IN (SELECT value FROM json_each(:buckets)) AND pieces = 0;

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

-- name: trigram_counts
SELECT trigram_counts.* FROM json_each(:buckets) CROSS JOIN trigram_counts ON bucket = value;

-- name: with_trigrams
SELECT rowid FROM trigrams WHERE trigrams MATCH :trigrams LIMIT :limit;

-- name: with_prefix
SELECT DISTINCT doc FROM trigram_uses
WHERE term >= :prefix AND term <= :prefix || char(1114111, 1114111) LIMIT :limit;

-- name: newest_of
SELECT pieces.* FROM json_each(:ids) AS chosen CROSS JOIN pieces ON pieces.id = chosen.value
WHERE at_ms >= :since_ms
    AND (:sources IS NULL OR source IN (SELECT value FROM json_each(:sources)))
ORDER BY at_ms DESC, source, passage DESC, pieces.id;

-- name: newest
SELECT * FROM pieces INDEXED BY pieces_newest_first
WHERE at_ms >= :since_ms
    AND (:sources IS NULL OR source IN (SELECT value FROM json_each(:sources)))
ORDER BY at_ms DESC, source, passage DESC, id;

-- name: newest_with
SELECT pieces.* FROM trigrams CROSS JOIN pieces ON pieces.id = trigrams.rowid
WHERE trigrams MATCH :trigrams AND at_ms >= :since_ms
    AND (:sources IS NULL OR source IN (SELECT value FROM json_each(:sources)))
ORDER BY at_ms DESC, source, passage DESC, id;

-- name: text
SELECT text FROM texts WHERE id = :id;

-- name: texts_between
SELECT text FROM pieces JOIN texts USING (id)
WHERE id BETWEEN :first AND :last AND passage = :passage ORDER BY id;
