"""`make check-deploy`: validates the Compose file and the Kubernetes manifests."""
