"""`ask` from the command line, and as an MCP host's tool."""

from tests.rig import fixtures, rpc
from tests.rig.scripts import notes
from tests.rig.teams import begin, mailboxes, outcome, wait_until_waiting, waits_for
from tests.rig.waiting import stays, until


def question_for(home, name):
    (message,) = home.json("--as", name, "inbox", "--wait", 60)["messages"]
    assert message["asks"]
    return message["id"]


def test_answers_from_several_are_the_result_and_the_roster_shows_who_is_missing(home):
    lead, *_ = mailboxes(home, "lead", "api", "web")
    asking = begin(home, "--as", "lead", "ask", "api,web", "ready?")
    until(lambda: waits_for(home, lead) == ["api", "web"])
    home.json("--as", "web", "reply", question_for(home, "web"), "web is")
    assert waits_for(home, lead) == ["api"]
    assert "waits for api." in home.text("who")
    home.json("--as", "web", "send", "lead", "by the way")
    home.json("--as", "api", "reply", question_for(home, "api"), "api is")
    assert [each["body"] for each in outcome(asking)["replies"]] == ["web is", "api is"]
    assert waits_for(home, lead) == []
    assert [m["body"] for m in home.json("--as", "lead", "inbox")["messages"]] == ["by the way"]


def test_when_the_wait_runs_out_it_says_who_is_missing_and_the_answer_comes_as_mail(home):
    mailboxes(home, "api")
    assert "The wait ran out" in home.text("ask", "api", "ready?", "--wait", 0.2, status=4)
    question = question_for(home, "api")
    assert "no answer yet" in notes(home.delivery(question))["awaited"]
    home.json("--as", "api", "reply", question, "now it is")
    assert notes(home.delivery(question)) == {}
    (answer,) = home.json("inbox")["messages"]
    assert (answer["body"], answer["reply_to"]) == ("now it is", question)


def test_an_incoming_ask_ends_a_wait(home):
    mailboxes(home, "ann", "bob")
    asking = begin(home, "--as", "ann", "ask", "bob", "yours first", "--wait", 600)
    wait_until_waiting(asking)
    text = home.text("--as", "bob", "ask", "ann", "no, yours", "--wait", 600, status=4)
    assert "a question came for you" in text
    assert outcome(asking, status=4)["replies"] == []
    assert question_for(home, "ann") != question_for(home, "bob")


def test_a_wait_ends_when_no_answer_can_come_and_tells_of_it_once(home):
    fixtures.stopped(home, "parked")
    receipt = home.json("ask", "parked", "ready?", "--expires", "1s", "--wait", 600)
    assert (receipt["deliveries"][0]["state"], receipt["replies"]) == ("expired", [])
    assert home.json("inbox")["notices"] == []


def test_an_answer_that_is_held_keeps_the_wait_open_and_its_text_back(home):
    mailboxes(home, "lead", "api")
    home.text("policy", "hold", "--session", "lead")
    asking = begin(home, "--as", "lead", "ask", "api", "ready?")
    answer = home.json("--as", "api", "reply", question_for(home, "api"), "yes")["id"]
    stays(lambda: asking.poll() is None, 1.5)
    home.text("approve", answer)
    assert [each["body"] for each in outcome(asking)["replies"]] == ["yes"]


def test_a_killed_asker_loses_no_answer_and_can_wait_again_with_its_key(home):
    lead, _ = mailboxes(home, "lead", "api")
    command = ("--as", "lead", "ask", "api", "ready?", "--key", "round-1")
    asking = begin(home, *command)
    wait_until_waiting(asking)
    asking.kill()
    until(lambda: waits_for(home, lead) == [])
    home.json("--as", "api", "reply", question_for(home, "api"), "yes")
    assert [each["body"] for each in home.json(*command)["replies"]] == ["yes"]
    assert home.json("--as", "api", "inbox")["messages"] == []


def test_a_host_gets_the_answer_as_the_tools_result(home):
    mailboxes(home, "api")
    host = rpc.host(home, "editor")
    arguments = {"to": "api", "text": "ready?", "ask": True, "wait": 60}
    host.begin("tools/call", name="send", arguments=arguments)
    home.json("--as", "api", "reply", question_for(home, "api"), "it is ready")
    assert "\nit is ready\n" in host.read()["result"]["content"][0]["text"]
    until(lambda: home.json("--as", "api", "status")["receipts"] == [])
