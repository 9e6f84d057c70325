# promtool test rules alerts.test.yml
# Each series is healthy for 5 minutes, and then not.
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: a daemon that is down
    interval: 15s
    input_series: [{series: 'up{job="kheperad"}', values: "1x20 0x99"}]
    alert_rule_test:
      - {alertname: KheperadDown, eval_time: 4m30s}
      - alertname: KheperadDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: kheperad, severity: critical}
            exp_annotations: {summary: "The daemon does not answer. If its host is down, the robot may still be driving."}
  - name: a crash, and a restart before the next scrape or just after it
    interval: 15s
    input_series:
      - {series: 'process_start_time_seconds{job="kheperad", instance="a"}', values: "1000x20 1310x99"}
      - {series: 'process_start_time_seconds{job="kheperad", instance="b"}', values: "1000x20 stale 1320x99"}
      - {series: 'process_start_time_seconds{job="khepera-evolve"}', values: "1000x20 1310x99"}
    alert_rule_test:
      - {alertname: KheperadRestarted, eval_time: 4m30s}
      - alertname: KheperadRestarted
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: kheperad, instance: a, severity: warning}
            exp_annotations: {summary: "The daemon was restarted, which stops the robot. If it crashed, its log says why."}
          - exp_labels: {job: kheperad, instance: b, severity: warning}
            exp_annotations: {summary: "The daemon was restarted, which stops the robot. If it crashed, its log says why."}
      - {alertname: KheperadRestarted, eval_time: 25m}
  - name: a lost link, but not a short drop
    interval: 15s
    input_series: [{series: 'kheperad_connected', values: "1x5 0 1x14 0x99"}]
    alert_rule_test:
      - {alertname: KheperaLinkLost, eval_time: 4m30s}
      - alertname: KheperaLinkLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The robot is out of reach, and may still be driving."}
  - name: many overruns, but not one
    interval: 15s
    input_series: [{series: 'kheperad_overruns_total', values: "0x5 1x14 2+1x99"}]
    alert_rule_test:
      - {alertname: KheperadOverruns, eval_time: 4m30s}
      - alertname: KheperadOverruns
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The loop misses deadlines. Check the host's load and real-time priority."}
  - name: rising errors, but not a few
    interval: 15s
    input_series: [{series: 'kheperad_link_errors_total{kind="timeout"}', values: "0x5 2x14 2+10x99"}]
    alert_rule_test:
      - {alertname: KheperaLinkErrorsRising, eval_time: 4m30s}
      - alertname: KheperaLinkErrorsRising
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The line has more than one error in 10 s. Check the cable."}
  - name: a stop for a stall
    interval: 15s
    input_series: [{series: 'kheperad_faults_total{cause="stall"}', values: "0x20 1x99"}]
    alert_rule_test:
      - {alertname: KheperaStuck, eval_time: 4m30s}
      - alertname: KheperaStuck
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The robot's wheels are blocked. Free it."}
  - name: wheels that stay blocked in evolution, but not bad individuals
    interval: 15s
    input_series: [{series: 'kheperad_stalled_seconds', values: "0 0 20 20 0 0 20 0 0 20 0 20 0x8 20x99"}]
    alert_rule_test:
      - {alertname: KheperaStuck, eval_time: 4m30s}
      - alertname: KheperaStuck
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The robot's wheels are blocked. Free it."}
  - name: an emergency stop
    interval: 15s
    input_series: [{series: 'kheperad_state{state="estopped"}', values: "0x20 1x99"}]
    alert_rule_test:
      - {alertname: KheperaEmergencyStop, eval_time: 4m30s}
      - alertname: KheperaEmergencyStop
        eval_time: 10m
        exp_alerts:
          - exp_labels: {state: estopped, severity: critical}
            exp_annotations: {summary: "The emergency stop is on."}
  - name: a fault
    interval: 15s
    input_series: [{series: 'kheperad_state{state="fault"}', values: "0x20 1x99"}]
    alert_rule_test:
      - {alertname: KheperaControllerFault, eval_time: 4m30s}
      - alertname: KheperaControllerFault
        eval_time: 10m
        exp_alerts:
          - exp_labels: {state: fault, severity: warning}
            exp_annotations: {summary: "A fault has stopped the robot. kheperactl status says why."}
  - name: a low battery
    interval: 15s
    input_series: [{series: 'kheperad_battery_low', values: "0x20 1x99"}]
    alert_rule_test:
      - {alertname: KheperaBatteryLow, eval_time: 4m30s}
      - alertname: KheperaBatteryLow
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The battery is low, and evaluations are refused."}
