"""`peerpost top`: the live view, in Textual."""
