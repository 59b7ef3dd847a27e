# alerts.test.yml has the tests: promtool test rules alerts.test.yml
groups:
  - name: endcap
    rules:
      - alert: EndcapDown
        expr: up{job="endcap"} == 0 or absent(up{job="endcap"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape Endcap.

      - alert: EndcapHasNoModel
        expr: endcap_workers unless on (job, instance) endcap_model_info
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A server has no model. Its /healthz names the store that it looked in.

      - alert: EndcapCallsFail
        expr: |
          sum by (service) (rate(endcap_calls_total{status=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum by (service) (rate(endcap_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls fail through no fault of the caller's.

      - alert: EndcapOverloaded
        expr: sum(rate(endcap_calls_total{status="RESOURCE_EXHAUSTED"}[5m])) / sum(rate(endcap_calls_total[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls are turned away. Add workers or servers.

      - alert: EndcapSlow
        expr: |
          histogram_quantile(0.99, sum by (method, le) (rate(endcap_call_seconds_bucket{
            service!~"(Registry|Catalog|Feedback)Service", method!~"(Batch|Stream).*"}[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A method that gives one answer takes over 100 ms at the 99th percentile.

      - alert: EndcapTokensRefused
        expr: sum(rate(endcap_calls_total{status=~"UNAUTHENTICATED|PERMISSION_DENIED"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls keep coming with a wrong token. A caller may have missed a rotation.

      - alert: EndcapManyFallbacks
        expr: |
          sum by (model) (rate(endcap_answers_total{source!="model"}[30m]))
            / sum by (model) (rate(endcap_answers_total[30m])) > 0.5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Most answers are fallbacks. The callers' ids may not be those of the training data.

      - alert: EndcapModelDoesNotLoad
        expr: max by (model) (endcap_model_problem) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A version that should be served does not load. The server's log has the cause.

      - alert: EndcapVersionsDiffer
        expr: count by (model) (count by (model, version) (endcap_model_info)) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A promotion has not reached every worker.

      - alert: EndcapModelIsOld
        expr: (time() - min by (model) (endcap_model_created_timestamp_seconds)) / 86400 > 45
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The production version is over 45 days old. Check the exports, and `endcap models history`.

      - alert: EndcapRegistryDown
        expr: endcap_registry_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server cannot reach its database. It goes on with the models and the stock that it last knew.

      - alert: EndcapRedisDown
        expr: endcap_redis_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server cannot use Redis. Its answers are still right, but cost more.

      - alert: EndcapWorkersDie
        expr: increase(endcap_worker_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker died and was replaced. It may have run out of memory.
