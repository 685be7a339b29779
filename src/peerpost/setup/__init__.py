"""Installing, settings and the doctor."""
