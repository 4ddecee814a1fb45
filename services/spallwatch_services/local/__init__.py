"""A whole plant in one process, with SQLite in the place of Kafka and PostgreSQL."""
