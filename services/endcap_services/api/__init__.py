"""Request message → reply message, with no transport. gRPC, HTTP and the Bento's own service share these handlers."""
