apiVersion: 1
providers:
  - name: endcap
    type: file
    options:
      path: /etc/grafana/dashboards
