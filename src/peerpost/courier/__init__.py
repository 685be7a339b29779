"""What runs beside a session: answering its client's hooks and keeping its mail moving."""
