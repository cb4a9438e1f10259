# The token is from `hpcsite token add prometheus --scope metrics --lasts 1y`, run by one of the staff.
global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: hpcsite
    authorization: { credentials_file: hpcsite.token }
    static_configs: [{ targets: ["127.0.0.1:8080"] }]
  - job_name: hpcsite-nodes
    metrics_path: /metrics/nodes
    authorization: { credentials_file: hpcsite.token }
    static_configs: [{ targets: ["127.0.0.1:8080"] }]
