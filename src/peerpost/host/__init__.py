"""All that differs by operating system: processes, files, sockets, git checkouts."""
