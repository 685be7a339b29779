"""Rules with no I/O. The time and the facts come in as arguments."""
