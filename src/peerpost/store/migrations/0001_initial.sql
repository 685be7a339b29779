-- Times are seconds since the epoch. A `process` is a key from host/processes.py.

-- The latest name is the profile's; earlier ones still resolve.
CREATE TABLE profiles (
    seq INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE chores (
    name TEXT PRIMARY KEY,
    done_at REAL NOT NULL
) STRICT, WITHOUT ROWID;

-- Config roots in which sessions have been seen.
CREATE TABLE roots (
    client TEXT NOT NULL,
    path TEXT NOT NULL,
    PRIMARY KEY (client, path)
) STRICT, WITHOUT ROWID;

-- What a client has read already, so that it can skip unchanged files.
CREATE TABLE memos (
    client TEXT NOT NULL,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (client, kind, key)
) STRICT, WITHOUT ROWID;

-- Rows are never deleted, so that no handle is reused.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    handle TEXT NOT NULL UNIQUE,
    state TEXT NOT NULL CHECK (state IN ('running', 'stopped', 'unknown')),  -- as last noticed
    state_since REAL NOT NULL,
    active_at REAL NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0,
    root TEXT,
    cwd TEXT,
    surface TEXT,
    transcript TEXT,
    display_name TEXT,
    title TEXT,
    process TEXT,
    mode TEXT,
    mode_process TEXT,  -- the process that reported the mode
    successor TEXT REFERENCES sessions (id),  -- after /clear
    turn_hops INTEGER,  -- the hop count of mail taken since the last work or prompt
    turn_ended_at REAL,  -- these two are noted only while an ask is open
    turn_failed_at REAL,
    rung_at REAL,
    bookmark TEXT  -- how far the transcript has been read for proof
) STRICT;
CREATE INDEX sessions_live ON sessions (client) WHERE state != 'stopped';
CREATE INDEX sessions_by_process ON sessions (process) WHERE process IS NOT NULL;
CREATE INDEX sessions_by_successor ON sessions (successor) WHERE successor IS NOT NULL;

CREATE TABLE aliases (
    alias TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id)
) STRICT, WITHOUT ROWID;

CREATE TABLE nicknames (
    name TEXT PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id),
    given_at REAL NOT NULL,
    ends_at REAL  -- set once the session is renamed
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_nickname_each ON nicknames (session) WHERE ends_at IS NULL;

CREATE TABLE claims (
    seq INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id),
    name TEXT NOT NULL,
    given_at REAL NOT NULL,
    source TEXT NOT NULL,
    outcome TEXT NOT NULL
) STRICT;
CREATE INDEX claims_by_session ON claims (session);
CREATE INDEX claims_by_name ON claims (name);

-- Names that clients generated. They collide, so one that two sessions have had routes nothing.
CREATE TABLE generated_names (
    name TEXT NOT NULL,
    session TEXT NOT NULL REFERENCES sessions (id),
    PRIMARY KEY (name, session)
) STRICT, WITHOUT ROWID;

-- Whom each sender last reached under each name.
CREATE TABLE name_uses (
    sender TEXT NOT NULL REFERENCES sessions (id),
    name TEXT NOT NULL,
    session TEXT NOT NULL REFERENCES sessions (id),
    PRIMARY KEY (sender, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    sender TEXT NOT NULL REFERENCES sessions (id),
    sender_mode TEXT NOT NULL,
    sent_at REAL NOT NULL,
    reply_to TEXT,
    asks INTEGER NOT NULL,
    hops INTEGER NOT NULL,
    key TEXT,
    addressed TEXT NOT NULL,  -- as the sender wrote it
    body TEXT NOT NULL  -- last, so that reading the other columns never walks it
) STRICT;
CREATE UNIQUE INDEX one_message_per_key ON messages (sender, key) WHERE key IS NOT NULL;
CREATE INDEX messages_by_question ON messages (reply_to) WHERE reply_to IS NOT NULL;

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    message INTEGER NOT NULL REFERENCES messages (seq) ON DELETE CASCADE,
    recipient TEXT NOT NULL REFERENCES sessions (id),
    state TEXT NOT NULL,
    evidence TEXT CHECK (evidence = 'transcript' OR evidence = 'request' OR evidence = 'ack'),
    reason TEXT,
    wakes INTEGER NOT NULL,
    looped INTEGER NOT NULL,  -- it would wake, but for its hop count
    approved INTEGER NOT NULL DEFAULT 0,
    awaited INTEGER NOT NULL DEFAULT 0,  -- an ask that is not answered yet
    changed_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    notes TEXT NOT NULL,  -- JSON: [[code, text], ...]
    -- With OR, since SQLite would build a table for each IN, at every send.
    is_open INTEGER AS (state = 'queued' OR state = 'held' OR state = 'offered'),
    ended_unseen INTEGER AS (state = 'expired' OR state = 'refused' OR state = 'cancelled'),
    UNIQUE (message, recipient),
    CHECK (is_open OR ended_unseen OR state = 'seen'),
    CHECK ((state = 'seen') = (evidence IS NOT NULL))
) STRICT;
CREATE INDEX deliveries_by_recipient ON deliveries (recipient, message);
CREATE INDEX deliveries_open ON deliveries (recipient, message) WHERE is_open;
CREATE INDEX deliveries_by_expiry ON deliveries (expires_at) WHERE is_open;
CREATE INDEX deliveries_ended ON deliveries (message) WHERE ended_unseen;
CREATE INDEX deliveries_stuck ON deliveries (recipient)
    WHERE state = 'held' OR (state = 'queued' AND looped);
CREATE INDEX deliveries_awaited ON deliveries (recipient) WHERE awaited;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    delivery INTEGER NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    at REAL NOT NULL,
    state TEXT NOT NULL,
    detail TEXT
) STRICT;
CREATE INDEX events_by_delivery ON events (delivery);

-- One row for each frame handed to a client. They go once their delivery is seen.
CREATE TABLE offers (
    token TEXT PRIMARY KEY,
    delivery INTEGER NOT NULL REFERENCES deliveries (id) ON DELETE CASCADE,
    session TEXT NOT NULL REFERENCES sessions (id),
    route TEXT NOT NULL,
    process TEXT,
    start INTEGER NOT NULL,  -- the characters of the body that it holds
    stop INTEGER NOT NULL,
    is_last INTEGER NOT NULL,
    digest TEXT NOT NULL,
    status TEXT NOT NULL,  -- see core/states.py
    fragile INTEGER NOT NULL,
    offered_at REAL NOT NULL,
    cut_by TEXT CHECK (cut_by IN ('error', 'escape')),
    cut_at REAL,
    reminded INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX offers_by_session ON offers (session, status);
CREATE INDEX offers_by_delivery ON offers (delivery);

-- What peerpost itself has to tell a session. The key makes it once.
CREATE TABLE notices (
    seq INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions (id),
    code TEXT NOT NULL,
    key TEXT NOT NULL,
    text TEXT NOT NULL,
    audience TEXT NOT NULL CHECK (audience IN ('model', 'person')),
    wakes INTEGER NOT NULL,
    created_at REAL NOT NULL,
    told_at REAL,
    UNIQUE (session, code, key)
) STRICT;
CREATE INDEX notices_untold ON notices (session, audience, wakes DESC) WHERE told_at IS NULL;

-- '*' stands for every session, or every sender.
CREATE TABLE policies (
    session TEXT NOT NULL,
    sender TEXT NOT NULL,
    rule TEXT NOT NULL CHECK (rule IN ('accept', 'hold', 'refuse')),
    PRIMARY KEY (session, sender)
) STRICT, WITHOUT ROWID;

-- Armed doorbells.
CREATE TABLE listeners (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL REFERENCES sessions (id),
    role TEXT NOT NULL CHECK (role IN ('courier', 'reader', 'waiter')),
    port INTEGER NOT NULL,
    process TEXT NOT NULL,
    client_process TEXT,  -- for a courier, the process that it serves
    question TEXT  -- for a reader, the message whose answer it waits for
) STRICT;
CREATE INDEX listeners_by_session ON listeners (session);

-- An ask that a session has seen, in a turn that has not ended.
CREATE TABLE open_asks (
    delivery INTEGER PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
    session TEXT NOT NULL REFERENCES sessions (id),
    process TEXT,
    since REAL NOT NULL,
    reminded INTEGER NOT NULL
) STRICT;
CREATE INDEX open_asks_by_session ON open_asks (session);

-- The last minute's wakes.
CREATE TABLE wakes (
    session TEXT NOT NULL,
    sender TEXT NOT NULL,
    at REAL NOT NULL
) STRICT;
CREATE INDEX wakes_by_session ON wakes (session, sender, at);

CREATE TABLE group_members (
    name TEXT NOT NULL,
    session TEXT NOT NULL REFERENCES sessions (id),
    PRIMARY KEY (name, session)
) STRICT, WITHOUT ROWID;

CREATE TABLE watches (
    watcher TEXT NOT NULL REFERENCES sessions (id),
    session TEXT NOT NULL REFERENCES sessions (id),
    event TEXT NOT NULL,
    condition TEXT NOT NULL,  -- as last noticed
    since REAL NOT NULL,
    PRIMARY KEY (watcher, session)
) STRICT, WITHOUT ROWID;

CREATE TABLE edits (
    path TEXT NOT NULL,
    session TEXT NOT NULL REFERENCES sessions (id),
    at REAL NOT NULL,
    PRIMARY KEY (path, session)
) STRICT, WITHOUT ROWID;

CREATE VIEW named_sessions AS
SELECT sessions.*, nicknames.name AS nickname
FROM sessions
LEFT JOIN nicknames ON nicknames.session = sessions.id AND nicknames.ends_at IS NULL;

CREATE VIEW mail AS
SELECT
    deliveries.*, messages.id AS message_id, messages.sender, messages.sender_mode,
    messages.sent_at, messages.reply_to, messages.asks, messages.hops
FROM deliveries
JOIN messages ON messages.seq = deliveries.message;
