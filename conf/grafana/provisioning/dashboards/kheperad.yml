apiVersion: 1
providers:
  - name: kheperad
    folder: kheperad
    type: file
    options: {path: /etc/kheperad/grafana/dashboards}
