-- name: add
INSERT INTO tasks (delivery, asker, state, stall, is_told)
VALUES (:delivery, :asker, :state, :stall, :stall IS NOT NULL);

-- name: get
SELECT * FROM tasks WHERE delivery = :delivery;

-- name: open_by
SELECT * FROM tasks WHERE asker = :asker AND state = 'open' ORDER BY delivery;

-- name: askers
SELECT DISTINCT asker FROM tasks INDEXED BY tasks_open WHERE state = 'open';

-- name: listed
-- Those by or for the session, or everyone's; newest first.
SELECT mail.* FROM tasks CROSS JOIN mail ON mail.id = tasks.delivery
WHERE (:session IS NULL OR :session IN (asker, recipient))
    AND (tasks.state = 'open' OR tasks.state = 'unanswered' OR sent_at >= :finished_since)
ORDER BY tasks.delivery DESC LIMIT :limit;

-- name: open_for
SELECT * FROM mail WHERE recipient = :session AND awaited AND task = 'open' ORDER BY message;

-- name: is_waiting
-- Whether the session has since asked for something itself, and is yet to hear what came of it.
SELECT 1 FROM tasks
WHERE asker = :session AND delivery > :after
    AND ((state = 'open' AND NOT is_told) OR (news IS NOT NULL AND wakes))
LIMIT 1;

-- name: set_state
UPDATE tasks SET state = :state, stall = NULL, is_told = 0, remote_stall = NULL, news = NULL
WHERE delivery = :delivery;
UPDATE deliveries SET awaited = NOT ended_unseen AND :state IN ('open', 'unanswered')
WHERE id = :delivery;

-- name: set_progress
UPDATE tasks SET progress = coalesce(:progress, progress), progress_at = :at
WHERE delivery = :delivery;

-- name: set_nudged
UPDATE tasks SET nudged_at = :at WHERE delivery = :delivery;

-- name: set_stall
UPDATE tasks SET stall = :stall, stalled_at = :at, is_told = 0, news = NULL
WHERE delivery = :delivery;

-- name: set_remote_stall
UPDATE tasks SET remote_stall = :cause WHERE delivery = :delivery AND state = 'open';

-- name: set_news
UPDATE tasks SET news = :news, notice = NULL, is_told = 1 WHERE delivery = :delivery;

-- name: take_back_notices
-- Those that are not on their way yet, so that they can be written anew.
DELETE FROM notices
WHERE session = :asker AND key LIKE 'tasks %' AND told_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM offers WHERE notice = seq AND status != 'lost');

-- name: unannounced
SELECT * FROM tasks WHERE asker = :asker AND news IS NOT NULL AND notice IS NULL ORDER BY delivery;

-- name: set_notice
UPDATE tasks SET notice = :notice WHERE delivery = :delivery;

-- name: open_turns
SELECT * FROM open_asks WHERE session = :session;

-- name: open_turn
INSERT OR REPLACE INTO open_asks
VALUES (:delivery, :session, :process, :since, :reminded, :began_turn);

-- name: close_turn
DELETE FROM open_asks
WHERE (delivery, process, since, reminded) IS (:delivery, :process, :since, :reminded)
RETURNING delivery;

-- name: note_typing
UPDATE offers SET began_turn = 0 WHERE session = :session AND began_turn;
UPDATE open_asks SET began_turn = 0 WHERE session = :session AND began_turn;

-- name: note_turn_begun
UPDATE offers SET began_turn = 1 WHERE token = :token AND offered_at < :last_ended_at;
