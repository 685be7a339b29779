-- What a message says of the task that it follows: see core/tasks.py.
ALTER TABLE deliveries ADD COLUMN outcome TEXT;

-- A row for each recipient of an ask.
CREATE TABLE tasks (
    delivery INTEGER PRIMARY KEY REFERENCES deliveries (id) ON DELETE CASCADE,
    asker TEXT NOT NULL REFERENCES sessions (id),
    state TEXT NOT NULL CHECK (state IN ('open', 'done', 'failed', 'unanswered', 'cancelled')),
    progress TEXT,  -- the first line of the latest progress reply
    progress_at REAL,
    nudged_at REAL,
    stall TEXT,  -- names the present stall, so that the next one can be told from it
    stalled_at REAL,
    is_told INTEGER NOT NULL DEFAULT 0,  -- of that stall
    remote_stall TEXT,  -- the cause that a remote recipient's machine has reported
    news TEXT,  -- what the asker is yet to be told
    notice INTEGER REFERENCES notices (seq) ON DELETE SET NULL,  -- which holds that news
    wakes INTEGER NOT NULL DEFAULT 1  -- whether news of it may wake the asker
) STRICT;
CREATE INDEX tasks_by_asker ON tasks (asker, state);
CREATE INDEX tasks_open ON tasks (asker) WHERE state = 'open';
CREATE INDEX tasks_with_news ON tasks (asker) WHERE news IS NOT NULL;
CREATE INDEX tasks_by_notice ON tasks (notice) WHERE notice IS NOT NULL;

-- Whoever asked before there were tasks does not expect to be woken.
INSERT INTO tasks (delivery, asker, state, wakes)
SELECT id, sender, CASE
    WHEN state = 'cancelled' THEN 'cancelled'
    WHEN ended_unseen OR (awaited AND instr(notes, '["unanswered",')) THEN 'unanswered'
    WHEN awaited THEN 'open'
    ELSE 'done'
END, 0 FROM mail WHERE asks;

DROP VIEW mail;
CREATE VIEW mail AS
SELECT
    deliveries.*, messages.id AS message_id, messages.sender, messages.sender_mode,
    messages.sent_at, messages.reply_to, messages.asks, messages.hops,
    iif(messages.asks, (SELECT state FROM tasks WHERE delivery = deliveries.id), NULL) AS task
FROM deliveries
JOIN messages ON messages.seq = deliveries.message;

-- `open_asks` also has other mail that began a turn, until that turn ends.
ALTER TABLE open_asks ADD COLUMN began_turn INTEGER NOT NULL DEFAULT 0;  -- and nobody typed since
ALTER TABLE offers ADD COLUMN began_turn INTEGER NOT NULL DEFAULT 0;
ALTER TABLE offers ADD COLUMN has_guide INTEGER NOT NULL DEFAULT 0;
-- The process whose present context holds the guide to frames.
ALTER TABLE sessions ADD COLUMN guided_process TEXT;
ALTER TABLE notices ADD COLUMN hops INTEGER;

-- So that the head of a long queue can be read without the rest.
CREATE INDEX deliveries_waking ON deliveries (recipient, message) WHERE state = 'queued' AND wakes;
CREATE INDEX deliveries_given ON deliveries (recipient, message)
    WHERE state = 'offered' OR state = 'seen';
CREATE INDEX messages_from_guests ON messages (seq) WHERE sender_mode = 'guest';
