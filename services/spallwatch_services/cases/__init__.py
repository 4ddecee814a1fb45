"""The case-retrieval detector as a service."""
