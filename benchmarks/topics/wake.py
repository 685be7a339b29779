"""From a send to the model request of an idle, real Claude Code."""

import json
import statistics
import time

from benchmarks.commands import step_hook
from benchmarks.figures import ratio
from peerpost.host import pipes
from tests.rig import rpc
from tests.rig.clients.claude_code import ClaudeCode
from tests.rig.model import Model

_REST_S = 2  # the client limits how fast one sender may post


def measure(home):
    model = Model()
    claude = ClaudeCode(home, model)
    home.text("install", "claude-code")
    try:
        window = claude.start("--name", "bob")
        window.turn("hello")
        sender = rpc.courier(home, "alice")
        step_hook(sender)()

        def post(text):
            frame = {"type": "user", "message": {"role": "user", "content": text}}
            pipes.post(window.record()["messagingSocketPath"], json.dumps(frame).encode() + b"\n")

        def timed(deliver, text):
            time.sleep(_REST_S)
            began = time.monotonic()
            deliver(text)
            return window.got(text).at - began

        def send(text):
            sender.call("send", to="bob", text=text)

        samples = [(timed(send, f"ours {n}."), timed(post, f"raw {n}.")) for n in range(25)]
    finally:
        claude.close()
        model.close()
    ours, raw = map(statistics.median, zip(*samples, strict=True))
    yield ratio("send until the model request / a raw post to the socket", ours, raw, at_most=1.25)
