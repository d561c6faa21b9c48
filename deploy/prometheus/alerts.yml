# Alert rules for daemons that Prometheus scrapes under the job name "tunerd".
groups:
  - name: tunerd
    rules:
      - alert: TunerdDown
        expr: up{job="tunerd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: Read its log. If it runs, Prometheus's token may have expired.

      - alert: TunerdStoreDown
        expr: tunerd_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store"
          description: It serves the results that it has in memory, and takes no jobs.

      - alert: TunerdRequestsFail
        expr: |
          sum by (instance) (rate(tunerd_http_requests_total{status=~"5.."}[10m]))
            / sum by (instance) (rate(tunerd_http_requests_total[10m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its requests"
          description: The usual causes are a full disk and a locked store.

      - alert: TunerdLookupsSlow
        expr: |
          histogram_quantile(0.99, sum by (instance, le)
            (rate(tunerd_http_request_seconds_bucket{route="/v1/best"}[10m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "1% of lookups at {{ $labels.instance }} take over {{ $value | humanizeDuration }}"
          description: Programs wait for these as they start. See whether lookup-memory is used up.

      - alert: TunerdDeviceOutOfService
        expr: tunerd_device_state{state="out_of_service"} == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} of {{ $labels.instance }} is out of service"
          description: "`tunectl devices` gives the reason. It stays so until the daemon restarts."

      - alert: TunerdDeviceContended
        expr: tunerd_device_state{state="waiting"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A job has waited 30 minutes for {{ $labels.device }} of {{ $labels.instance }}"
          description: Another process is on the GPU. End it, or drain the device.

      - alert: TunerdQueueOld
        expr: max by (job, device) (tunerd_queue_oldest_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A job for {{ $labels.device }} has been queued for {{ $value | humanizeDuration }}"
          description: The class has too few devices, or all of them are drained or gone.

      - alert: TunerdJobsFail
        expr: |
          sum by (instance) (increase(tunerd_jobs_ended_total{state="failed"}[1h])) >= 10
            unless sum by (instance) (increase(tunerd_jobs_ended_total{state="done"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Every job at {{ $labels.instance }} has failed for an hour"
          description: That is seldom the kernels' fault. Suspect a new driver or compiler.

      - alert: TunerdNotConfined
        expr: tunerd_sandbox_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Workers at {{ $labels.instance }} lack some of their sandbox"
          description: It is turned off, or else native code is refused. The log's start says which.
