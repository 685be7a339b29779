-- A conversation is the `sessions` row of its first id. Each later id has a row too, so that it
-- still resolves, and that row names the first in `conversation`.
ALTER TABLE sessions ADD COLUMN conversation TEXT REFERENCES sessions (id);
ALTER TABLE sessions ADD COLUMN client_id TEXT;  -- the id that its client uses now, if another
ALTER TABLE sessions ADD COLUMN forgotten_at REAL;  -- when a person declared it stopped
CREATE INDEX sessions_by_conversation ON sessions (conversation) WHERE conversation IS NOT NULL;

-- For a courier, a file of the peerpost that it runs. It cannot be relied on once that is gone.
ALTER TABLE listeners ADD COLUMN program TEXT;

-- Attempts to wake a session that it has not answered.
CREATE TABLE wake_attempts (
    session TEXT PRIMARY KEY REFERENCES sessions (id),
    process TEXT,
    since REAL NOT NULL,
    failure TEXT  -- why the last one failed, if that is known
) STRICT, WITHOUT ROWID;

-- An offer now holds either a message or a notice.
CREATE TABLE new_offers (
    token TEXT PRIMARY KEY,
    delivery INTEGER REFERENCES deliveries (id) ON DELETE CASCADE,
    session TEXT NOT NULL REFERENCES sessions (id),
    route TEXT NOT NULL,
    process TEXT,
    start INTEGER NOT NULL,  -- the characters of the body that it holds
    stop INTEGER NOT NULL,
    is_last INTEGER NOT NULL,
    digest TEXT NOT NULL,
    status TEXT NOT NULL,  -- see core/offers.py
    fragile INTEGER NOT NULL,
    offered_at REAL NOT NULL,
    cut_by TEXT CHECK (cut_by IN ('error', 'escape')),
    cut_at REAL,
    reminded INTEGER NOT NULL DEFAULT 0,
    notice INTEGER REFERENCES notices (seq) ON DELETE CASCADE,
    rested_s REAL NOT NULL DEFAULT 0,  -- how long its process was seen idle without recording it
    looked_at REAL,
    may_be_refused INTEGER NOT NULL DEFAULT 0,  -- it was lost with no cause on record
    CHECK ((delivery IS NULL) != (notice IS NULL))
) STRICT;
INSERT INTO new_offers SELECT *, NULL, 0, NULL, 0 FROM offers ORDER BY rowid;
DROP TABLE offers;
ALTER TABLE new_offers RENAME TO offers;
CREATE INDEX offers_by_session ON offers (session, status);
CREATE INDEX offers_by_delivery ON offers (delivery);
CREATE INDEX offers_by_notice ON offers (notice) WHERE notice IS NOT NULL;

-- Session ids and folders in which mail may wake a session that a program keeps open.
CREATE TABLE wakeable (subject TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
