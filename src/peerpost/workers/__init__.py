"""Starting, resuming and stopping sessions, each by the means of its own client."""
