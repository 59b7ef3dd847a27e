"""The server's defaults, apart from the settings so that `--help` can show them without importing anything."""

ENGINES = ENGINE, NATIVE_ENGINE = "grpcio", "native"
MAX_QUEUE = 256
CONNECTION_AGE_SECONDS = 300
GRACE_SECONDS = 20
REDIS_TTL_SECONDS = 3600
CACHE_MEGABYTES = 32
