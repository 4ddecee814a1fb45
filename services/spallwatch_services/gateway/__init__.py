"""The gateway: stores what the plant found, and serves it over gRPC and HTTP."""
