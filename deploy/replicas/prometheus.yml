# As ../prometheus/prometheus.yml, but it scrapes every replica.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: endcap
    authorization:
      credentials_file: /secrets/metrics/token
    dns_sd_configs:
      - {names: [server], type: A, port: 8888, refresh_interval: 5s}
