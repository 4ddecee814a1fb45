"""The open-set detector as a service."""
