"""Where pi records the size of a request."""

from peerpost.clients.kit.usage import LineUsage


class Usage(LineUsage):
    marker = b'"usage"'
    place = ("message", "usage")
    counts = ("input", "cacheRead", "cacheWrite")
