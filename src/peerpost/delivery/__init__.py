"""Getting stored mail in front of a model, and proving that it got there."""
