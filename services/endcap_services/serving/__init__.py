"""The server: model loading, caches, and the gRPC and HTTP transports."""
