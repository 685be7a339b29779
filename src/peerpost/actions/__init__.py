"""One function for each use case. The faces reach the rest only through these."""
