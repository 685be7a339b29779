"""Huge and endless input, in a process whose memory and processor time are capped."""

import json
import resource
import subprocess

import pytest

from tests.rig import fixtures
from tests.rig.home import PEERPOST
from tests.rig.mutations import as_lines

MEMORY_BYTES, PROCESSOR_S = 200 * 2**20, 10
HUGE_BYTES = 2 * MEMORY_BYTES


def capped(home, *arguments, stdin="true"):
    """`stdin` is a shell command."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_S, PROCESSOR_S))

    command = ["sh", "-c", f'({stdin}) | "$@"', "sh", PEERPOST, *arguments]
    done = subprocess.run(command, env=home.env, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode in range(5), "it ran out of processor time"
    assert "MemoryError" not in done.stdout + done.stderr
    assert "unexpectedly" not in done.stdout + done.stderr
    return done


def grow(path, tail=b""):
    with open(path, "ab") as file:
        file.truncate(HUGE_BYTES)
        file.write(tail)


@pytest.mark.parametrize("source", [["-"], ["--file", "/dev/zero"]])
def test_an_endless_body_is_too_large(home, source):
    done = capped(home, "send", "terminal", *source, "--json", stdin="cat /dev/zero")
    assert json.loads(done.stdout)["error"]["code"] == "too-large"


def test_a_huge_line_is_refused_and_the_next_request_is_served(home):
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    lines = f"head -c {HUGE_BYTES} /dev/zero; echo; echo '{ping}'"
    refusal, pong = map(json.loads, capped(home, "mcp", stdin=lines).stdout.splitlines())
    assert (refusal["error"]["code"], pong["result"]) == (-32700, {})


def test_an_endless_hook_payload_blocks_nothing(home):
    done = capped(home, "hook", "claude-code", stdin="cat /dev/zero")
    assert (done.returncode, done.stdout) == (0, "")


def test_a_huge_record_is_a_problem_and_hides_no_other(home):
    sound, huge = fixtures.running(home), fixtures.running(home)
    grow(huge.path)
    found = json.loads(capped(home, "who", "--json").stdout)
    assert [each["id"] for each in found["sessions"]] == [sound.id]
    assert "over the limit" in found["problems"][0]["message"]


@pytest.mark.parametrize("tail", [b"", b"\n"])
def test_a_huge_line_in_a_transcript_stops_no_send(home, tail):
    """A file system that lost power can leave zeros of any length."""
    session = fixtures.running(home, "api")
    path = fixtures.transcript_path(home, session.id)
    path.write_bytes(b"")
    grow(path, tail)
    assert capped(home, "send", "api", "hello").returncode == 0


def test_a_transcript_made_to_slow_a_pattern_down_is_read(home):
    session = fixtures.running(home, "api")
    said = "<command-name>/rename</command-name>" + "<command-args>" * 100_000
    row = {"type": "user", "uuid": "u", "message": {"content": said}}
    fixtures.transcript_path(home, session.id).write_bytes(as_lines([row]))
    assert capped(home, "show", "api").returncode == 0


SETTINGS = {
    "nested": "roots = " + "[" * 50_000,
    "many lines and one typo": "".join(f"k{n} = 1\n" for n in range(90_000)) + "=",
    "one long key": "a." * 400_000 + "b = 1",
    "spaces": " " * 900_000 + "x\nk = 1",
    "a long number": "history_days = " + "9" * 9_000,
}


@pytest.mark.parametrize("text", SETTINGS.values(), ids=SETTINGS)
def test_absurd_settings_are_a_problem_and_stop_no_send(home, text):
    home.json("whoami")
    (home.state / "config.toml").write_text(text)
    done = capped(home, "send", "terminal", "hello")
    assert (done.returncode, "config.toml" in done.stderr) == (0, True)
