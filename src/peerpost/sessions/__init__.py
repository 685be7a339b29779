"""Which sessions exist, what they are called, and whether they can be reached."""
