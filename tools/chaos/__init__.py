"""Fault runs: the services under steady load, against a ledger of what they acknowledged."""
