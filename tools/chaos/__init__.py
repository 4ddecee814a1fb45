"""Fault runs: the services under steady load, against a ledger of what they acknowledged."""

import os

# Else gRPC prints a line whenever a process is started beside an open channel.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
