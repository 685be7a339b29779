"""Alembic's entry point. `hub/database.py` hands it a connection that holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
