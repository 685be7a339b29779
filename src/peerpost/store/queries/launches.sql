-- name: get
SELECT * FROM launches WHERE key = :key;

-- name: of
SELECT * FROM launches WHERE session = :session;

-- name: unplaced
-- The start of that name whose session has no id yet.
SELECT * FROM launches WHERE name = :name AND session IS NULL AND state = 'starting';

-- name: maybe_running
SELECT launches.* FROM launches LEFT JOIN sessions ON sessions.id = session
WHERE is_counted AND (launches.state = 'starting' OR sessions.state != 'stopped');

-- name: save
INSERT INTO launches VALUES (
    :key, :session, :client, :name, :folder, :model, :mode, :acts_unasked, :starter, :depth,
    :account_variables, :is_counted, :ordered_at, :state, :why, :changed_at, :launched_at,
    :process, :awaited_until, :resumes
)
ON CONFLICT (key) DO UPDATE SET
    session = :session, is_counted = :is_counted, state = :state, why = :why,
    changed_at = :changed_at, launched_at = :launched_at, process = :process,
    awaited_until = :awaited_until, resumes = :resumes;

-- name: drop_unplaced
DELETE FROM launches WHERE name = :name AND session IS NULL;

-- name: set_state
UPDATE launches SET state = :state, why = :why, changed_at = :at WHERE key = :key;

-- name: set_awaited
UPDATE launches SET awaited_until = :until WHERE key = :key;

-- name: add_first_task
INSERT INTO first_tasks VALUES (:launch, :sender, :sender_mode, :agent, :body);

-- name: take_first_tasks
DELETE FROM first_tasks WHERE launch = :launch RETURNING sender, sender_mode, agent, body;

-- name: workers_of
SELECT * FROM named_sessions WHERE started_by = :starter ORDER BY state = 'stopped', active_at DESC;

-- name: resting_workers
-- Stopped workers that nobody is known to have ended on purpose.
SELECT * FROM named_sessions
WHERE started_by IS NOT NULL AND state = 'stopped' AND ending NOT IN ('quit', 'stopped')
    AND max(active_at, state_since) > :since;

-- name: maybe_interrupted
SELECT * FROM named_sessions
WHERE state = 'stopped' AND ending NOT IN ('quit', 'stopped') AND conversation IS NULL
    AND successor IS NULL AND NOT archived AND max(active_at, state_since) > :since;

-- name: has_waking_mail
-- Whether mail or a notice that is to start a turn has yet to enter the conversation.
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND is_open AND state = 'queued' AND wakes
    )
    OR EXISTS (
        SELECT 1 FROM notices
        WHERE session = :session AND told_at IS NULL AND audience = 'model' AND wakes
            AND code NOT IN ('nudge', 'reminder')
            AND NOT EXISTS (SELECT 1 FROM offers WHERE notice = seq AND status != 'lost')
    );

-- name: has_taken_mail
-- Whether mail or a notice has entered the conversation since then.
SELECT
    EXISTS (
        SELECT 1 FROM deliveries
        WHERE recipient = :session AND state = 'seen' AND changed_at > :since
    )
    OR EXISTS (
        SELECT 1 FROM notices
        WHERE session = :session AND audience = 'model' AND wakes AND told_at > :since
    );

-- name: set_starter
UPDATE sessions SET started_by = :starter WHERE id = :id;

-- name: set_client_mode
UPDATE sessions SET client_mode = :mode WHERE id = :id;

-- name: set_resume_flags
UPDATE sessions SET resume_flags = :flags WHERE id = :id;

-- name: set_ending
UPDATE sessions SET ending = :ending WHERE id = :id;

-- name: set_prompted
UPDATE sessions SET prompted_at = :at WHERE id = :id;
