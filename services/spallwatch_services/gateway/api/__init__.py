"""The handlers of proto/spallwatch/v1/api.proto. gRPC and HTTP both call these."""
