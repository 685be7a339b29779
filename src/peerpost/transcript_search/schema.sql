-- There are no migrations: an index of another format is built anew.

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    stamp TEXT,  -- set once it has been read to its end
    mark TEXT,
    provisional_from INTEGER,  -- its pieces from this one on are replaced by the next reading
    folders TEXT NOT NULL DEFAULT '[]'  -- JSON: those in which it shows its session working
) STRICT;

-- Each commit sets it to something new.
CREATE TABLE revision (value BLOB NOT NULL) STRICT;
INSERT INTO revision VALUES (randomblob(16));

-- Deleted text lingers in the trigrams until they are merged, and then in the log until that is
-- emptied. These count the deletions, and how many of them have left each place.
CREATE TABLE deletions (made INTEGER, out_of_trigrams INTEGER, out_of_log INTEGER) STRICT;
INSERT INTO deletions VALUES (0, 0, 0);

-- A long passage is cut into pieces with consecutive ids, so that no query has to read all of it.
CREATE TABLE pieces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    passage INTEGER NOT NULL,  -- the id of its first piece
    source INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    role TEXT NOT NULL,
    is_dated INTEGER NOT NULL  -- otherwise the time is a neighbour's or the file's
) STRICT;
CREATE INDEX pieces_by_source ON pieces (source);
CREATE INDEX pieces_newest_first ON pieces (at_ms DESC, source, passage DESC);

-- Apart from `pieces`, so that sorting candidates reads no text.
CREATE TABLE texts (
    id INTEGER PRIMARY KEY,
    text TEXT NOT NULL  -- runs on into the next piece by a fixed overlap
) STRICT;

-- Which pieces hold each trigram of the folded text. It has no positions: it only names candidates.
CREATE VIRTUAL TABLE trigrams USING fts5 (
    folded, tokenize = 'trigram case_sensitive 1', detail = none, content = '', contentless_delete = 1
);
-- Segments are merged on request. Merging as it goes, a build would rewrite each entry log n times.
INSERT INTO trigrams (trigrams, rank) VALUES ('automerge', 0), ('usermerge', 8), ('crisismerge', 1000);
CREATE VIRTUAL TABLE trigram_uses USING fts5vocab (trigrams, instance);

-- How common trigrams are in a sample of the pieces. It only decides which ones a query asks for.
CREATE TABLE trigram_counts (bucket INTEGER PRIMARY KEY, pieces INTEGER NOT NULL) STRICT;
