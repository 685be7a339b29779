"""Long runs with real processes and real faults. docs/testing.md has the method."""
