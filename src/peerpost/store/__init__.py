"""The SQLite store: its schema, migrations and queries live in .sql files."""
