"""The time-frequency detector as a service."""
