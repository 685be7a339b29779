"""Installing, settings, backups and the doctor."""
