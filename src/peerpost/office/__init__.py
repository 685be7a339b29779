"""The use cases. A message goes through sending, delivering, offering and proving."""
