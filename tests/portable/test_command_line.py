"""UTF-8 on every pipe, whatever the console's code page. Under Wine, that is really set too."""

import subprocess

import pytest

from tests.portable.sessions import TEXT
from tests.rig.home import PEERPOST

code_pages = pytest.mark.parametrize("code_page", ["cp932", "cp1252"])


@pytest.mark.slow
@code_pages
def test_text_passes_whole_as_an_argument_on_a_pipe_and_in_a_file(home, code_page):
    home.env["PYTHONIOENCODING"] = code_page
    file = home.project / "メモ é.txt"
    file.write_text(TEXT, encoding="utf-16")  # as PowerShell's `>` saves it
    piped = f"{TEXT}\r\nCtrl-Z is \x1a, and no end"
    home.text("--as", "bob", "send", "bob", TEXT)
    home.text("--as", "bob", "send", "bob", stdin=piped)
    home.text("--as", "bob", "send", "bob", "--file", file)

    assert home.text("--as", "bob", "inbox", "--no-ack").count(TEXT) == 3
    got = home.json("--as", "bob", "inbox")["messages"]
    assert [message["body"] for message in got] == [TEXT, piped, TEXT]


@code_pages
def test_errors_are_utf8(home, code_page):
    home.env["PYTHONIOENCODING"] = code_page
    assert "é日🙂" in home.run("send", "bob", "--file", "é日🙂").stderr
    assert "é日🙂" in home.run("é日🙂").stderr


@pytest.mark.parametrize(("code_page", "text"), [("cp932", "日本語"), ("cp1252", "Grüße")])
def test_a_body_in_the_code_page_is_refused_and_not_garbled(home, code_page, text):
    home.env["PYTHONIOENCODING"] = code_page
    refusal = home.refusal("--as", "bob", "send", "bob", stdin=text.encode(code_page))
    assert refusal["code"] == "bad-body"
    assert home.json("--as", "bob", "inbox")["messages"] == []


@pytest.mark.slow
def test_arguments_are_not_expanded(home):
    """Given the chance, click does the shell's work on Windows."""
    (home.project / "file.txt").touch()
    bodies = ["*", "~", "%PATH%", "$PATH", 'a "quoted" end\\']
    for body in bodies:
        home.text("--as", "bob", "send", "bob", body)
    assert [each["body"] for each in home.json("--as", "bob", "inbox")["messages"]] == bodies


def test_mail_printed_to_a_closed_pipe_is_kept_and_nothing_is_blamed(home):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    reader = home.spawn(PEERPOST, "--as", "ann", "inbox", "--wait", 100, **pipes)
    reader.stdout.close()
    home.text("--as", "ann", "send", "ann", "for nobody's eyes")
    assert (reader.stderr.read(), reader.wait()) == (b"", 1)
    assert len(home.json("--as", "ann", "inbox")["messages"]) == 1


def test_the_commands_that_only_look_all_run(home):
    home.text("--as", "bob", "send", "bob", TEXT)
    assert "Everyday:" in home.text("--help")  # it loads the module of each
    assert "bob" in home.text("who")
    assert "bob" in home.text("show", "bob")
    assert "queued" in home.text("log")
    assert str(home.state) in home.text("config")
    assert home.json("doctor")["ok"]
