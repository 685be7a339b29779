"""The server for Spaces. All its state is in the database, so any number can run side by side."""
