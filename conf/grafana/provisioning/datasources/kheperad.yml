apiVersion: 1
datasources:
  - name: kheperad
    uid: kheperad
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData: {timeInterval: 5s}
