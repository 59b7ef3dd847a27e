# One server is well for two hours, and no alert fires. Another has every fault, and each one does.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a server that is well, whose callers make mistakes and send slow batches
    interval: 1m
    input_series:
      - {series: 'up{job="endcap", instance="a"}', values: 1x120}
      - {series: 'endcap_workers{job="endcap", instance="a"}', values: 2x120}
      - {series: 'endcap_model_info{job="endcap", instance="a", model="bundles", version="1"}', values: 2x30 1x1 stale}
      - {series: 'endcap_model_info{job="endcap", instance="a", model="bundles", version="2"}', values: _x31 1x1 2x87}
      - {series: 'endcap_calls_total{service="BundleService", status="OK"}', values: 0+1000x120}
      - {series: 'endcap_calls_total{service="BundleService", status="NOT_FOUND"}', values: 0+500x120}
      - {series: 'endcap_calls_total{service="BundleService", status="INTERNAL"}', values: 0+10x120}
      - {series: 'endcap_calls_total{service="BundleService", status="RESOURCE_EXHAUSTED"}', values: 0+10x120}
      - {series: 'endcap_calls_total{service="BundleService", status="UNAUTHENTICATED"}', values: 0+1x120}
      - {series: 'endcap_call_seconds_bucket{service="BundleService", method="GetBundle", le="0.1"}', values: 0+9x120}
      - {series: 'endcap_call_seconds_bucket{service="BundleService", method="GetBundle", le="+Inf"}', values: 0+9x120}
      - {series: 'endcap_call_seconds_bucket{method="BatchGetBundles", le="1.0"}', values: 0+9x120}
      - {series: 'endcap_call_seconds_bucket{method="BatchGetBundles", le="+Inf"}', values: 0+9x120}
      - {series: 'endcap_answers_total{model="bundles", source="model"}', values: 0+60x120}
      - {series: 'endcap_answers_total{model="bundles", source="popularity"}', values: 0+40x120}
      - {series: 'endcap_model_problem{model="bundles"}', values: 0x120}
      - {series: 'endcap_model_created_timestamp_seconds{model="bundles"}', values: -3800000+0x120}
      - {series: endcap_redis_up, values: 1x60 0x2 1x56}
      - {series: endcap_registry_up, values: 1x60 0x2 1x56}
      - {series: endcap_worker_restarts_total, values: 1x120}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[2h])
        eval_time: 2h
        exp_samples: []

  - name: servers with every fault
    interval: 1m
    input_series:
      - {series: 'up{job="endcap", instance="a"}', values: 0x120}
      - {series: 'endcap_workers{job="endcap", instance="b"}', values: 2x120}
      - {series: 'endcap_model_info{job="endcap", instance="c", model="bundles", version="1"}', values: 1x120}
      - {series: 'endcap_model_info{job="endcap", instance="c", model="bundles", version="2"}', values: 1x120}
      - {series: 'endcap_calls_total{service="BundleService", status="OK"}', values: 0+1000x120}
      - {series: 'endcap_calls_total{service="BundleService", status="INTERNAL"}', values: 0+20x120}
      - {series: 'endcap_calls_total{service="BundleService", status="RESOURCE_EXHAUSTED"}', values: 0+20x120}
      - {series: 'endcap_calls_total{service="BundleService", status="UNAUTHENTICATED"}', values: 0+20x120}
      - {series: 'endcap_call_seconds_bucket{service="BundleService", method="GetBundle", le="0.25"}', values: 0+9x120}
      - {series: 'endcap_call_seconds_bucket{service="BundleService", method="GetBundle", le="+Inf"}', values: 0+9x120}
      - {series: 'endcap_answers_total{model="bundles", source="model"}', values: 0+40x120}
      - {series: 'endcap_answers_total{model="bundles", source="popularity"}', values: 0+60x120}
      - {series: 'endcap_model_problem{model="bundles"}', values: 1x120}
      - {series: 'endcap_model_created_timestamp_seconds{model="bundles"}', values: -3900000+0x120}
      - {series: endcap_redis_up, values: 0x120}
      - {series: endcap_registry_up, values: 0x120}
      - {series: endcap_worker_restarts_total, values: 0x115 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="EndcapDown"}', value: 1}
          - {labels: '{alertname="EndcapHasNoModel"}', value: 1}
          - {labels: '{alertname="EndcapCallsFail"}', value: 1}
          - {labels: '{alertname="EndcapOverloaded"}', value: 1}
          - {labels: '{alertname="EndcapSlow"}', value: 1}
          - {labels: '{alertname="EndcapTokensRefused"}', value: 1}
          - {labels: '{alertname="EndcapManyFallbacks"}', value: 1}
          - {labels: '{alertname="EndcapModelDoesNotLoad"}', value: 1}
          - {labels: '{alertname="EndcapVersionsDiffer"}', value: 1}
          - {labels: '{alertname="EndcapModelIsOld"}', value: 1}
          - {labels: '{alertname="EndcapRegistryDown"}', value: 1}
          - {labels: '{alertname="EndcapRedisDown"}', value: 1}
          - {labels: '{alertname="EndcapWorkersDie"}', value: 1}

  - name: no server at all, as when the last replica has left the DNS
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="EndcapDown"}', value: 1}
