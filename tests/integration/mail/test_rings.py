"""New mail rings whoever would take it now, and nobody else."""

from contextlib import closing
from unittest import mock

import peerpost
from peerpost.actions.calls import open_runtime
from peerpost.host import doorbell
from peerpost.runtime import listening
from peerpost.sessions import presence
from tests.rig import fixtures

COURIER, READER = 1, 2  # their ports


def test_a_courier_is_rung_unless_the_mail_is_quiet_or_a_call_waits_for_it(home):
    session = fixtures.running(home, "api")

    def rung(**options):
        with mock.patch.object(doorbell, "ring") as ring:
            peerpost.send("api", "hi", **options)
        return [port for call in ring.call_args_list for port in call.args[0]]

    with closing(open_runtime()) as runtime:
        presence.scan(runtime)
        listening.arm(runtime, session.id, "courier", COURIER)
        assert [rung(), rung(wake=False)] == [[COURIER], []]
        reader = listening.arm(runtime, session.id, "reader", READER)
        assert [rung(), rung(wake=False)] == [[READER], [READER]]
        listening.disarm(runtime, reader)
        assert rung() == [COURIER]
