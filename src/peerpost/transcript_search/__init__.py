"""Finding literal text in every session's transcript."""
