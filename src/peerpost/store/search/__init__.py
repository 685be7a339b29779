"""The search index: a disposable file beside the store, with SQL of its own."""
