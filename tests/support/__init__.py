"""Real parts for the tests to use: commands, servers and Redis."""
