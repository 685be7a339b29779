"""The cost of a send, an inbox call and a hook, on a store with a million messages and on none."""

from benchmarks.commands import step_hook
from benchmarks.figures import medians, ratio
from tests.rig import rpc
from tests.rig.home import Home
from tests.rig.scripts import query

BODY = "x" * 200
_FILL = """
    BEGIN;
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
    INSERT INTO messages (id, sender, sender_mode, sent_at, asks, hops, addressed, body)
    SELECT 'm' || lower(hex(randomblob(8))), iif(i % 2, '{alice}', '{bob}'), 'asks', unixepoch(), 0,
        0, '', '{body}' FROM n;
    INSERT INTO deliveries (
        message, recipient, state, evidence, wakes, looped, changed_at, expires_at, notes
    ) SELECT seq, iif(sender = '{bob}', '{alice}', '{bob}'), 'seen', 'ack', 1, 0, sent_at, 0, '[]'
    FROM messages;
    INSERT INTO events (delivery, at, state)
    SELECT id, changed_at, column1 FROM deliveries, (VALUES ('queued'), ('offered'), ('seen'));
    COMMIT;
"""


def _actions(home, *, has_history):
    alice, bob = rpc.courier(home, "alice"), rpc.host(home, "bob")
    bob_id = home.json("--as", "bob", "whoami")["id"]
    alice.call("whoami")
    if has_history:
        query(home, _FILL.format(alice=alice.session.id, bob=bob_id, body=BODY))
        query(home, "PRAGMA wal_checkpoint(TRUNCATE)")

    def read():
        assert BODY in bob.call("inbox")
        bob.request("ping")  # the acknowledgement follows the answer

    return lambda: alice.call("send", to="bob", text=BODY), read, step_hook(alice)


def measure(home):
    other = Home()
    try:
        actions = (*_actions(home, has_history=True), *_actions(other, has_history=False))
        taken = medians(*actions, rounds=400)
    finally:
        other.close()
    for name, full, empty in zip(("send", "inbox", "hook"), taken[:3], taken[3:], strict=True):
        yield ratio(
            f"{name} with a million messages of history / with none", full, empty, at_most=1.5
        )
