"""Where Codex records the size of a request."""

from peerpost.clients.kit.usage import LineUsage


class Usage(LineUsage):
    marker = b'"last_token_usage"'
    place = ("payload", "info", "last_token_usage")
    counts = ("input_tokens",)
