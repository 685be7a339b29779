"""The parts of office/searching.py."""
