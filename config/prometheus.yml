# Scrape several sorters. docs/monitoring.md explains the tokens. Each machine has its own, so each has a job.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [prometheus-alerts.yml]

scrape_configs:
  - job_name: sorter-north
    authorization: {credentials: replace-with-its-metrics-token}
    static_configs:
      - targets: ["north.local:8080"]

  - job_name: sorter-south
    authorization: {credentials: replace-with-its-metrics-token}
    static_configs:
      - targets: ["south.local:8080"]
