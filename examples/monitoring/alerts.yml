# Alert rules for what the centre serves at /metrics and /metrics/nodes.
groups:
  - name: hpcsite
    rules:
      - alert: NodesFailOverTheCap
        expr: count(hpcsite_node_over_cap == 1) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} nodes fail their checks and still take jobs, because too many are out"
      - alert: NodeCheckFailed
        expr: hpcsite_node_check_fault{state="failed"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.node }} fails its check {{ $labels.check }}"
      - alert: NodeCheckHangs
        expr: hpcsite_node_check_fault{state="hung"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The check {{ $labels.check }} hangs on {{ $labels.node }}"
      - alert: NodeStale
        expr: hpcsite_node_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The agent of {{ $labels.node }} is silent"
      # By the time of the last event, so that one between two scrapes is not missed.
      - alert: GpuThrottled
        expr: time() - hpcsite_node_throttled_timestamp_seconds < 600
        labels: { severity: warning }
        annotations:
          summary: "Heat or a power fault has throttled a GPU of {{ $labels.node }}"
      - alert: GpuHot
        expr: hpcsite_gpu_temperature_celsius > 85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.gpu }} of {{ $labels.node }} is at {{ $value }} °C"
      - alert: GpuMemoryError
        expr: hpcsite_gpu_ecc_uncorrected_total > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.gpu }} of {{ $labels.node }} has uncorrected memory errors"
      - alert: EngineDown
        expr: hpcsite_engine_up == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The centre cannot reach Slurm"
      # A failed scrape ends every series above, and with them their alerts.
      - alert: CentreUnreachable
        expr: up{job=~"hpcsite|hpcsite-nodes"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} cannot be scraped: the centre is down, or the token has expired"
