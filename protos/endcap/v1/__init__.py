"""Version 1 of the API. The modules here are generated from the `.proto` files by `make stubs`."""
