"""All that runs in production: predictors, request handlers, the registry and the servers."""
