"""The three papers' experiments, repeated on the CWRU records. See docs/papers.md."""
