"""Mail between machines. A message passes through lookups, outbox, receiving and receipts.

Nothing depends on a hub keeping anything. The sender posts a letter until a receipt says that it
was taken, and asks after it until it has ended. The recipient takes each (sender, id) once, and
only after the letter that it names as the one before. Whatever comes out of turn is dropped and
called missed, and the sender then posts all that is untaken again, in order.
"""
