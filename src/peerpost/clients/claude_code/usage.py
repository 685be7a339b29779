"""Where Claude Code records the size of a request."""

from peerpost.clients.kit.usage import LineUsage


class Usage(LineUsage):
    marker = b'"input_tokens"'
    place = ("message", "usage")
    counts = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
