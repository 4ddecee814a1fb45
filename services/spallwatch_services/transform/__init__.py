"""Checks each window and makes the three representations of it."""
