"""Every bound and period, with its unit in its name."""

MINUTE_S = 60
HOUR_S = 60 * MINUTE_S
DAY_S = 24 * HOUR_S

BODY_BYTES = 256 * 1024
RECIPIENTS = 200
UNSEEN_PER_SESSION = 10_000
NAME_CHARS = 63
ADDRESS_CHARS = 300
KEY_CHARS = 200
BRIEF_CHARS = 600
NOTICES_PER_TURN = 5
MESSAGES_PER_OFFER = 100
TOOL_RESULT_BYTES = 30_000
RECORD_BYTES = 1024 * 1024
SETTINGS_BYTES = 64 * 1024
TRANSCRIPT_LINE_BYTES = 32 * 1024 * 1024
RPC_LINE_BYTES = 16 * 1024 * 1024
FAULT_LOG_BYTES = 64 * 1024

QUEUE_S = 30 * DAY_S
RENAME_GRACE_S = DAY_S
MAILBOX_IN_USE_S = DAY_S
COLLISION_WINDOW_S = 10 * MINUTE_S
STORE_LOCK_WAIT_S = 30
HOOK_LOCK_WAIT_S = 2

# Transcripts were seen to lag by up to 0.55 s under load.
TRANSCRIPT_LAG_S = 0.6
LOSS_GRACE_S = 4
LOSSES_PER_PROCESS = 3
# A wake is answered within 10 s by the slowest client.
WAKE_ANSWER_S = 15
STUCK_AFTER_S = 30
COURIER_SILENT_S = 30
CLOCK_JUMP_S = 2 * HOUR_S
REMINDER_AFTER_ERROR_S = MINUTE_S
NO_PROOF_NOTICE_S = 5 * MINUTE_S
CLIENT_HOLD_S = 5 * MINUTE_S
HOPS = 16
PROGRESS_GRACE_S = 20  # a worker that reports progress and ends its turn may be about to go on
TASKS_PER_NOTICE = 10
TASKS_PER_BRIEF = 20
SUMMARY_CHARS = 120
NOTIFICATIONS_PER_MINUTE = 20
DIALOG_NOTIFY_S = 3
# Providers keep a prompt cached for five minutes by default.
COLD_AFTER_S = 5 * MINUTE_S
COSTLY_TOKENS = 50_000
ASK_WAIT_S = 2 * MINUTE_S
ASK_WAIT_IN_SESSION_S = 100  # a client's shell tool gives a command up after two minutes
RECORDS_LAG_S = 3
LAUNCH_WAIT_S = MINUTE_S
LAUNCH_WAIT_IN_TOOL_S = 20
LAUNCH_S = 10 * MINUTE_S  # for so long a launch is watched
WORKER_ID_WAIT_S = 5  # even with no wait, so that `start` can as a rule name the session
SAME_TASK_S = 10 * MINUTE_S  # for so long a repeated `start` does not repeat a finished task
STOP_WAIT_S = 30
SOUND_RUN_S = HOUR_S

FAST_POLL_S = 0.05
SLOW_POLL_S = 5
