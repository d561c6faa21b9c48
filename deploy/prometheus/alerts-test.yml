# For `promtool test rules`: each alert fires for the node `bad`, and none for `good`.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tunerd", instance="bad"}', values: 0x60}
      - {series: 'up{job="tunerd", instance="good"}', values: 1x60}
      - {series: 'tunerd_store_up{instance="bad"}', values: 0x60}
      - {series: 'tunerd_store_up{instance="good"}', values: 1x58 0 1}
      - {series: 'tunerd_sandbox_up{instance="bad"}', values: 0x60}
      - {series: 'tunerd_sandbox_up{instance="good"}', values: 1x60}
      - {series: 'tunerd_http_requests_total{instance="bad", status="200"}', values: 0+90x60}
      - {series: 'tunerd_http_requests_total{instance="bad", status="503"}', values: 0+10x60}
      - {series: 'tunerd_http_requests_total{instance="good", status="404"}', values: 0+99x60}
      - {series: 'tunerd_http_requests_total{instance="good", status="503"}', values: 0+1x60}
      - series: 'tunerd_http_request_seconds_bucket{instance="bad", route="/v1/best", le="1"}'
        values: 0+50x60
      - series: 'tunerd_http_request_seconds_bucket{instance="bad", route="/v1/best", le="+Inf"}'
        values: 0+50x60
      - series: 'tunerd_http_request_seconds_bucket{instance="good", route="/v1/best", le="0.01"}'
        values: 0+50x60
      - series: 'tunerd_http_request_seconds_bucket{instance="good", route="/v1/best", le="+Inf"}'
        values: 0+50x60
      - {series: 'tunerd_device_state{instance="bad", state="out_of_service"}', values: 1x60}
      - {series: 'tunerd_device_state{instance="bad", state="waiting"}', values: 1x60}
      - {series: 'tunerd_device_state{instance="good", state="busy"}', values: 1x50 stale}
      - {series: 'tunerd_device_state{instance="good", state="waiting"}', values: _x51 1x9}
      - {series: 'tunerd_queue_oldest_seconds{device="bad"}', values: 3000+60x60}
      - {series: 'tunerd_queue_oldest_seconds{device="good"}', values: 0+30x60}
      - {series: 'tunerd_jobs_ended_total{instance="bad", state="failed"}', values: 0+1x60}
      - {series: 'tunerd_jobs_ended_total{instance="good", state="failed"}', values: 0+1x60}
      - {series: 'tunerd_jobs_ended_total{instance="good", state="done"}', values: 0+1x60}
    promql_expr_test:
      - eval_time: 1h
        expr: count by (alertname, instance, device) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="TunerdDown", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdStoreDown", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdRequestsFail", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdLookupsSlow", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdDeviceOutOfService", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdDeviceContended", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdQueueOld", device="bad"}', value: 1}
          - {labels: '{alertname="TunerdJobsFail", instance="bad"}', value: 1}
          - {labels: '{alertname="TunerdNotConfined", instance="bad"}', value: 1}
