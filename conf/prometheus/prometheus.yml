# prometheus --config.file prometheus.yml --web.listen-address 127.0.0.1:9090
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kheperad
    static_configs:
      - targets: ["127.0.0.1:9747"]  # one for each robot's daemon
  - job_name: khepera-evolve
    static_configs:
      - targets: ["127.0.0.1:9748"]  # khepera-evolve run --metrics 127.0.0.1:9748
