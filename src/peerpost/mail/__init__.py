"""Writing, reading and approving mail, and its receipts."""
