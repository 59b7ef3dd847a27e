# docs/deployment.md explains how to use this file.
name: endcap

x-endcap: &endcap
  image: endcap
  build:
    context: ..
    dockerfile: deploy/Dockerfile

services:
  server:
    <<: *endcap
    command: [serve]
    environment:
      ENDCAP_GRPC: 0.0.0.0:50051
      ENDCAP_HTTP: 0.0.0.0:8888
      ENDCAP_REDIS: redis://redis:6379/0
      ENDCAP_WORKERS: ${ENDCAP_WORKERS:-1}
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8888:8888
    volumes:
      - registry:/var/lib/endcap
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8888/healthz', timeout=2)"]
      interval: 5s
      start_period: 30s
    depends_on:
      redis:
        condition: service_healthy
    restart: unless-stopped

  redis:
    image: redis:7.4-alpine
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

  # Any endcap command, on the server's registry: docker compose run --rm cli models list
  cli:
    <<: *endcap
    profiles: [cli]
    command: [--help]
    network_mode: none
    volumes:
      - registry:/var/lib/endcap
      - ${ENDCAP_DATA:-./data}:/data:ro

volumes:
  registry:
