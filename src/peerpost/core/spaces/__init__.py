"""The wire format of Spaces, shared by the hub and its members."""
