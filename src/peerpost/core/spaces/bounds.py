"""Every bound and period of Spaces. Both ends of the wire read them from here."""

from peerpost.core.limits import BODY_BYTES, DAY_S, HOUR_S, MINUTE_S

REQUEST_BYTES = 1024 * 1024
RESPONSE_BYTES = 8 * 1024 * 1024
SEALED_CHARS = (BODY_BYTES + 8 * 1024) * 4 // 3
BATCH_CHARS = 768 * 1024
PARCELS_PER_BATCH = 100
RECEIPTS_PER_PARCEL = 200
PAGE_ROWS = 200
CARDS_PER_REQUEST = 50
SESSIONS_PER_PROFILE = 5_000
DIRECTORY_ROWS = 50_000
FORMER_NAMES = 20
HUB_ADDRESSES = 8
SPACES_PER_ORGANIZATION = 1_000
OPEN_INVITES_PER_SPACE = 10_000
WAITS_PER_PROFILE = 4

# What one sender may have waiting on a hub: for one recipient, and in all.
PAIR_PARCELS, PAIR_CHARS = 2_000, 64 * 1024 * 1024
SENDER_PARCELS, SENDER_CHARS = 20_000, 256 * 1024 * 1024
# Its receipts, queries and cancellations count apart. Past this, the oldest make room.
UPKEEP_PARCELS, UPKEEP_CHARS = 20_000, 32 * 1024 * 1024

# What callers can hold on a hub: with no login, and with a login but no role.
ANONYMOUS_CONNECTIONS, STRANGER_CONNECTIONS = 256, 512
ANONYMOUS_S = 10
SMALL_REQUEST_BYTES = 16 * 1024
UNDER_WAY_BYTES = 4 * REQUEST_BYTES  # in larger requests: for each profile, and for all strangers

PROFILE_REQUESTS_PER_S = 100
ADDRESS_REQUESTS_PER_S = 500
BURST_S = 2
ANONYMOUS_REQUEST_COST = 10

INVITE_S = 7 * DAY_S
LONGEST_INVITE_S = 90 * DAY_S
CHALLENGE_S = MINUTE_S
TOKEN_S = HOUR_S
PARCEL_S = 31 * DAY_S
REQUEST_READ_S = 30
LONG_POLL_S = 25
HEARTBEAT_S = 25
TASK_LOOKUP_S = 10  # how often the hub is asked after a session that has an open task
# The link fetches the home Space's directory this often, or in a large Space at this many rows a
# second. While someone looks at the roster it does so this many times sooner.
DIRECTORY_S, DIRECTORY_ROWS_PER_S, DIRECTORY_HASTE = 30, 2, 6
DIRECTORY_PAGES_CACHED = 5
SILENCE_S = 3 * HEARTBEAT_S
KEEP_ALIVE_S = 3 * HEARTBEAT_S
TURN_S = MINUTE_S
JOURNAL_S = 1

CONNECT_S = 3
ANSWER_S = 15
LOOKUP_S = 3
FIRST_RETRY_S, LAST_RETRY_S = 0.2, 10
FIRST_QUERY_S, LAST_QUERY_S = 5, 5 * MINUTE_S
SURVEY_S = 1
DEEP_SURVEY_S = 15
FULL_SURVEY_S = 5 * MINUTE_S
LINK_LINGER_S = 10
LINK_START_S = 5
