"""Hand tasks to worker sessions, one at a time each, and print the results as they come.

    python examples/supervisor.py api,web "Run the tests" "Update the changelog" "Fix the lint"

A worker that is killed gets its task again when it is resumed, so the script just waits.
"""

import sys
from collections import deque

import peerpost


def supervise(workers: list[str], tasks: list[str]) -> bool:
    """Whether every task was answered."""
    me = peerpost.Mailbox("supervisor")
    waiting, all_answered = deque(tasks), True
    free: deque[str | peerpost.Session] = deque(workers)
    working: dict[str, tuple[peerpost.Session, str]] = {}  # by the id of the question

    while waiting or working:
        while waiting and free:
            task = waiting.popleft()
            # No wait here: the inbox below waits for all the workers at once.
            receipt = me.ask(free.popleft(), task, wait=0)
            worker = receipt.deliveries[0].to  # from now on by id, so a rename does no harm
            working[receipt.id] = worker, task
            for note in receipt.deliveries[0].notes:
                print(f"note: {worker.address}: {note.text}", flush=True)
            if receipt.replies:
                finish(receipt.replies[0], working, free)

        mail = me.inbox(wait=5 if working else 0)
        for message in mail.messages:
            if message.reply_to in working and message.outcome != "progress":
                finish(message, working, free)
            else:
                print(f"mail: {message.sender.address}: {message.body!r}", flush=True)

        for each in me.tasks():
            if each.id in working and each.state == "unanswered":
                worker, task = working.pop(each.id)
                print(f"failed: {task}: {worker.address}: it gave no answer", flush=True)
                free.append(worker)
                all_answered = False
    return all_answered


def finish(
    answer: peerpost.Message,
    working: dict[str, tuple[peerpost.Session, str]],
    free: deque[str | peerpost.Session],
) -> None:
    worker, task = working.pop(answer.reply_to or "")
    print(
        f"{answer.outcome or 'done'}: {task}: {answer.sender.address}: {answer.body!r}", flush=True
    )
    free.append(worker)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    try:
        sys.exit(0 if supervise(sys.argv[1].split(","), sys.argv[2:]) else 1)
    except peerpost.PeerpostError as error:
        sys.exit(f"{error.code}: {error.message}")
