"""The plant's record, in SQLite or PostgreSQL."""
