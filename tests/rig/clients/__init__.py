"""One driver for each real client."""
