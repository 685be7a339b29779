"""What several clients need alike."""
