# Several servers behind a balancer that spreads calls, not just connections:
#   docker compose -f compose.yaml -f compose.replicas.yaml up -d
services:
  server:
    deploy:
      replicas: ${ENDCAP_REPLICAS:-2}
    ports: !reset []
    environment:
      # The balancer sends all of a server's gRPC calls down a few connections, which would leave other workers idle.
      ENDCAP_WORKERS: "1"
      ENDCAP_CONNECTION_AGE: "0"
      # Time for the balancer's checks to see that a server is stopping.
      ENDCAP_DRAIN: "3"

  balancer:
    image: haproxy:3.2.4-alpine
    command: [haproxy, -W, -db, -f, /usr/local/etc/haproxy/haproxy.cfg]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    logging:
      driver: local
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8888:8888
    volumes:
      - ./replicas/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8888/healthz"]
      interval: 5s
      timeout: 3s
      start_period: 30s
    depends_on:
      server: {condition: service_healthy}
    restart: unless-stopped

  loadtest:
    environment:
      ENDCAP_TARGET: balancer:50051
    depends_on:
      balancer: {condition: service_healthy}

  prometheus:
    volumes:
      - ./replicas/prometheus.yml:/etc/prometheus/prometheus.yml:ro
