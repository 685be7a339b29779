"""Posting to a client's inbox: a named pipe on Windows, and a socket elsewhere."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from peerpost.host import pipes
from tests.portable.stand_in import Inbox

EVERY_BYTE = bytes(range(256))


@pytest.fixture
def inbox():
    made = Inbox()
    yield made
    made.close()


def test_a_megabyte_of_every_byte_arrives_unchanged(inbox):
    with ThreadPoolExecutor() as pool:
        posted = pool.submit(pipes.post, inbox.path, EVERY_BYTE * 4096)
        assert inbox.receive() == EVERY_BYTE * 4096
        posted.result()


def test_a_caller_that_finds_the_inbox_busy_waits_its_turn(inbox):
    pipes.post(inbox.path, b"first")
    with ThreadPoolExecutor() as pool:
        second = pool.submit(pipes.post, inbox.path, b"second")
        wait([second], timeout=0.5)  # time to be turned away, were it not to wait
        assert inbox.receive() == b"first"
        second.result()
    assert inbox.receive() == b"second"


def test_an_inbox_that_is_never_read_holds_no_one_for_ever(inbox, monkeypatch):
    monkeypatch.setattr(pipes, "_TIMEOUT_S", 0.2)
    with pytest.raises(TimeoutError):
        pipes.post(inbox.path, EVERY_BYTE * 40_000)


def test_an_inbox_that_has_closed_is_an_error():
    inbox = Inbox()
    inbox.close()
    with pytest.raises((FileNotFoundError, ConnectionRefusedError)):
        pipes.post(inbox.path, b"anyone?")


def test_a_record_that_names_a_plain_file_gets_nothing_written_there(home):
    file = home.project / "notes"
    file.write_text("mine")
    with pytest.raises(OSError, match=r"refused|socket|no named pipe"):
        pipes.post(str(file), b"mail")
    assert file.read_text() == "mine"
