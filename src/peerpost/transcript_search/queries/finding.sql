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

-- name: newest_with_trigrams
SELECT pieces.* FROM trigrams CROSS JOIN pieces ON pieces.id = trigrams.rowid
WHERE trigrams MATCH :trigrams AND at_ms >= :since_ms
    AND (:sources IS NULL OR source IN (SELECT value FROM json_each(:sources)))
ORDER BY at_ms DESC, source, passage DESC, id;

-- name: text
SELECT text FROM texts WHERE id = :id;

-- name: texts_between
SELECT text FROM pieces JOIN texts USING (id)
WHERE id BETWEEN :first AND :last AND passage = :passage ORDER BY id;
