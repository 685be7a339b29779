"""peerpost lets coding-agent sessions find and message each other."""
