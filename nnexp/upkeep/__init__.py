"""Looking after a store: what `nnexp runs` does."""
