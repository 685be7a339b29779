-- Spaces. A session on another profile is a row in `sessions`, with the client 'remote', its DID
-- as id and handle, and its address as display name. These tables stay empty on one machine.

CREATE TABLE hubs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    addresses TEXT NOT NULL,  -- JSON; the first is the one that last answered
    pin TEXT,
    token TEXT,  -- from the first address
    generation INTEGER NOT NULL DEFAULT 0,  -- counts the times that a person has replaced them
    trouble TEXT  -- why it is out of reach
) STRICT;

-- The home Space, and those added from a contact link.
CREATE TABLE spaces (
    name TEXT PRIMARY KEY,  -- platform.northwind
    hub INTEGER NOT NULL REFERENCES hubs (id),
    is_home INTEGER NOT NULL,
    registered_name TEXT,  -- these three are the home's: what its hub calls this profile,
    revision TEXT,  -- which cards it has,
    trouble TEXT  -- and why it took no more
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX one_home ON spaces (is_home) WHERE is_home;

-- The cards of the home's `revision`.
CREATE TABLE published (
    session TEXT PRIMARY KEY REFERENCES sessions (id),
    card TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The link. Only the holder of link.lock writes its process here.
CREATE TABLE link (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    process TEXT,
    started_at REAL NOT NULL,
    mail_port INTEGER NOT NULL DEFAULT 0,
    survey_port INTEGER NOT NULL DEFAULT 0,
    is_foreground INTEGER NOT NULL DEFAULT 0,
    is_caught_up INTEGER NOT NULL DEFAULT 0,
    must_end INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Other profiles.
CREATE TABLE peers (
    did TEXT PRIMARY KEY,
    space TEXT,
    name TEXT,
    is_vouched_for INTEGER NOT NULL DEFAULT 0,  -- its Space's hub gave that name, not only itself
    hub INTEGER,  -- where it lives, if that is known
    reply_pass TEXT,
    seq INTEGER NOT NULL DEFAULT 0,  -- of the last letter to it
    round INTEGER NOT NULL DEFAULT 0,
    holdup TEXT  -- why a hub takes no more for it now
) STRICT, WITHOUT ROWID;

-- The first key that was seen under each name.
CREATE TABLE known_keys (
    space TEXT NOT NULL,
    name TEXT NOT NULL,
    did TEXT NOT NULL,
    PRIMARY KEY (space, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE remote_sessions (
    session TEXT PRIMARY KEY REFERENCES sessions (id),
    peer TEXT NOT NULL REFERENCES peers (did),
    nickname TEXT,
    handle TEXT,
    heard_at REAL NOT NULL,
    details TEXT NOT NULL,  -- JSON: what its Space's members are told
    called TEXT NOT NULL  -- JSON: its last few addresses, by which a reply may name it
) STRICT, WITHOUT ROWID;
CREATE INDEX remote_sessions_by_peer ON remote_sessions (peer);

-- One row for each delivery to a remote session.
--   unposted  to be handed to the hub, as a letter or, once it has ended here, as a marker
--   posted    the hub took it, which proves nothing
--   taken     a receipt says that the recipient has stored it
--   done      no more is expected
CREATE TABLE outbox (
    delivery INTEGER PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
    peer TEXT NOT NULL REFERENCES peers (did),
    session TEXT NOT NULL,  -- as addressed, even after an adoption
    hub INTEGER NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('letter', 'reply')),
    seq INTEGER NOT NULL,
    phase TEXT NOT NULL CHECK (phase IN ('unposted', 'posted', 'taken', 'done')),
    version INTEGER NOT NULL DEFAULT 0,  -- changes with the phase
    serial INTEGER NOT NULL DEFAULT 0,  -- of the last receipt
    UNIQUE (peer, seq)
) STRICT;
CREATE INDEX outbox_unposted ON outbox (hub, peer, seq) WHERE phase = 'unposted';
CREATE INDEX outbox_untaken ON outbox (peer, seq) WHERE phase IN ('unposted', 'posted');
CREATE INDEX outbox_open ON outbox (hub, peer, seq) WHERE phase IN ('posted', 'taken');

-- One row for each letter that was ever taken, with its latest receipt. It outlives the message,
-- so that no replay is ever delivered.
CREATE TABLE arrivals (
    peer TEXT NOT NULL REFERENCES peers (did),
    message TEXT NOT NULL,
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    hub INTEGER NOT NULL,
    delivery INTEGER UNIQUE REFERENCES deliveries (id) ON DELETE SET NULL,
    serial INTEGER NOT NULL DEFAULT 1,
    state TEXT NOT NULL,
    evidence TEXT,
    reason TEXT,
    adopted_by TEXT,
    remark TEXT,
    is_reported INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (peer, message, session)
) STRICT, WITHOUT ROWID;
CREATE INDEX arrivals_by_seq ON arrivals (peer, seq);
CREATE INDEX arrivals_unreported ON arrivals (hub, peer) WHERE NOT is_reported;
