# docs/deployment.md explains how to use this file.
name: endcap

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args: [BASE_IMAGE, EXTRAS]

# Each service has an image name of its own, since two builds of one name collide. They share all of their layers.
x-job: &job
  <<: *confined
  build: {<<: *build, target: full}
  init: true
  volumes:
    - registry:/var/lib/endcap
    - ${ENDCAP_DATA:-./data}:/data:ro

services:
  # Makes whichever secrets are missing. Each other service mounts only those that it needs.
  secrets:
    <<: *confined
    build: {<<: *build, target: serving}
    command:
      - secrets
      - create
      - /secrets/tokens/caller
      - /secrets/tokens/catalog
      - /secrets/tokens/admin
      - /secrets/metrics/token
      - /secrets/redis/password
      - /secrets/grafana/password
    network_mode: none
    volumes:
      - tokens:/secrets/tokens
      - metrics-secret:/secrets/metrics
      - redis-secret:/secrets/redis
      - grafana-secret:/secrets/grafana

  # Trains the models that the registry lacks: from the files in ./data or, with none, the demo's.
  train:
    <<: *job
    command: [fill, /data]

  redis:
    <<: *confined
    image: redis:7.4.5-alpine
    user: "10001:10001"
    read_only: true
    # Settings come on standard input, to keep the password out of the list of processes.
    command:
      - sh
      - -ec
      - |
        password=$$(cat /secrets/redis/password)
        exec redis-server - <<END
        bind 0.0.0.0
        requirepass $$password
        maxmemory ${REDIS_MEMORY:-256mb}
        maxmemory-policy allkeys-lru
        save ""
        END
    networks: [cache]
    volumes:
      - redis-secret:/secrets/redis:ro
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli -h 127.0.0.1 ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
    depends_on:
      secrets: {condition: service_completed_successfully}
    restart: unless-stopped

  server:
    <<: *confined
    build: {<<: *build, target: serving}
    command: [serve]
    init: true
    read_only: true
    tmpfs: [/tmp]
    environment:
      ENDCAP_TOKEN_FILE: /secrets/tokens/caller
      ENDCAP_CATALOG_TOKEN_FILE: /secrets/tokens/catalog
      ENDCAP_ADMIN_TOKEN_FILE: /secrets/tokens/admin
      ENDCAP_METRICS_TOKEN_FILE: /secrets/metrics/token
      ENDCAP_REDIS: redis://redis:6379/0
      ENDCAP_REDIS_PASSWORD_FILE: /secrets/redis/password
      ENDCAP_WORKERS: ${ENDCAP_WORKERS:-}
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8888:8888
    networks: [default, cache]
    volumes:
      - registry:/var/lib/endcap
      - tokens:/secrets/tokens:ro
      - metrics-secret:/secrets/metrics:ro
      - redis-secret:/secrets/redis:ro
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - |
          from http.client import HTTPConnection
          (server := HTTPConnection("127.0.0.1:8889")).request("GET", "/healthz")
          print((reply := server.getresponse()).read().decode())
          exit(reply.status != 200)
      interval: 5s
      timeout: 5s
      start_period: 2m
    depends_on:
      redis: {condition: service_healthy}
      train: {condition: service_completed_successfully}
    # Longer than the server's --drain and --grace together.
    stop_grace_period: 30s
    restart: unless-stopped

  # Any endcap command, on the server's registry: docker compose run --rm cli models list
  cli:
    <<: *job
    profiles: [cli]
    command: [--help]

  retrain:
    <<: *job
    profiles: [retrain]
    command: [retrain, /data, --every, "${ENDCAP_RETRAIN_MINUTES:-60}"]
    environment:
      ENDCAP_WEBHOOK: ${ENDCAP_WEBHOOK:-}
    # When both want the processor, the server gets most of it.
    cpu_shares: 128
    depends_on:
      train: {condition: service_completed_successfully}
    restart: unless-stopped

  loadtest:
    <<: *confined
    profiles: [loadtest]
    build: {<<: *build, target: serving}
    entrypoint: [endcap, loadtest]
    command: []
    init: true
    environment:
      ENDCAP_TARGET: server:50051
      ENDCAP_TOKEN_FILE: /secrets/tokens/caller
    volumes:
      - registry:/var/lib/endcap
      - tokens:/secrets/tokens:ro
    depends_on:
      server: {condition: service_healthy}

  # It asks for no password, so only Grafana is published.
  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    group_add: ["10001"]
    entrypoint: [prometheus]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=2GB
      - --web.listen-address=0.0.0.0:9090
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics-secret:/secrets/metrics:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
      timeout: 3s
      start_period: 1m
    depends_on:
      secrets: {condition: service_completed_successfully}
    restart: unless-stopped

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: grafana/grafana:12.1.1
    group_add: ["10001"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/endcap.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/endcap.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/endcap.yml:ro
      - ./grafana/endcap.json:/etc/grafana/dashboards/endcap.json:ro
      - grafana-secret:/secrets/grafana:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      timeout: 3s
      start_period: 1m
    depends_on:
      prometheus: {condition: service_healthy}
    restart: unless-stopped

networks:
  cache:
    internal: true

volumes:
  registry:
  tokens:
  metrics-secret:
  redis-secret:
  grafana-secret:
  prometheus:
  grafana:
