-- What a resume needs to know of any session. core/workers.py explains the endings.
ALTER TABLE sessions ADD COLUMN client_mode TEXT;  -- its permission mode, in its client's words
ALTER TABLE sessions ADD COLUMN resume_flags TEXT;  -- a JSON list
ALTER TABLE sessions ADD COLUMN ending TEXT;
ALTER TABLE sessions ADD COLUMN prompted_at REAL;  -- while a turn that its person began goes on
ALTER TABLE sessions ADD COLUMN started_by TEXT REFERENCES sessions (id);  -- set for workers
CREATE INDEX sessions_by_starter ON sessions (started_by) WHERE started_by IS NOT NULL;

-- A row for each session that peerpost has started or resumed, with its latest launch.
CREATE TABLE launches (
    key TEXT PRIMARY KEY,
    session TEXT UNIQUE REFERENCES sessions (id),  -- null until its client has given it an id
    client TEXT NOT NULL,
    name TEXT,  -- this and the next seven are as `start` was given them
    folder TEXT,
    model TEXT,
    mode TEXT,
    acts_unasked INTEGER NOT NULL,
    starter TEXT REFERENCES sessions (id),
    depth INTEGER NOT NULL,
    account_variables TEXT,  -- a JSON list of the names that were set, never their values
    is_counted INTEGER NOT NULL,  -- towards max_workers
    ordered_at REAL NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('starting', 'ready', 'needs-person', 'failed')),
    why TEXT,
    changed_at REAL NOT NULL,
    launched_at REAL NOT NULL,
    process TEXT,  -- of ours, which carries it out
    awaited_until REAL NOT NULL,  -- a failure after this is news to its starter
    resumes INTEGER NOT NULL  -- by mail, in a row
) STRICT;

-- Tasks for a worker that has no id yet.
CREATE TABLE first_tasks (
    launch TEXT NOT NULL REFERENCES launches (key) ON DELETE CASCADE,
    sender TEXT NOT NULL REFERENCES sessions (id),
    sender_mode TEXT NOT NULL,
    agent TEXT,
    body TEXT NOT NULL
) STRICT;
