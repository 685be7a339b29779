"""One function for each use case. The faces reach the rest only through these."""

from peerpost.clients import PACKAGES, traits_of

# What a face may know of the clients before it acts: for its options, and for a handshake.
__all__ = ["CLIENTS", "traits_of"]
CLIENTS = tuple(PACKAGES)
