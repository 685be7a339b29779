"""What every use case works with: the store, the clock, the settings, listeners and notices."""
