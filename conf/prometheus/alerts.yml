groups:
  - name: kheperad
    rules:
      - alert: KheperadDown
        expr: up{job="kheperad"} == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "The daemon does not answer. If its host is down, the robot may still be driving."}
      - alert: KheperadRestarted
        # systemd brings it back within seconds, which is too soon for KheperadDown.
        expr: changes(process_start_time_seconds{job="kheperad"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The daemon was restarted, which stops the robot. If it crashed, its log says why."}
      - alert: KheperaLinkLost
        expr: kheperad_connected == 0
        for: 15s
        labels: {severity: critical}
        annotations: {summary: "The robot is out of reach, and may still be driving."}
      - alert: KheperadOverruns
        expr: increase(kheperad_overruns_total[5m]) > 3
        labels: {severity: warning}
        annotations: {summary: "The loop misses deadlines. Check the host's load and real-time priority."}
      - alert: KheperaLinkErrorsRising
        expr: sum without (kind) (rate(kheperad_link_errors_total[5m])) > 0.1
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "The line has more than one error in 10 s. Check the cable."}
      - alert: KheperaStuck
        # In evolution a bad individual pushes a wall for half a minute, and the next reset frees the robot.
        expr: >-
          sum without (cause) (increase(kheperad_faults_total{cause="stall"}[10m])) > 0
          or quantile_over_time(0.1, kheperad_stalled_seconds[15m]) > 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The robot's wheels are blocked. Free it."}
      - alert: KheperaEmergencyStop
        expr: kheperad_state{state="estopped"} == 1
        labels: {severity: critical}
        annotations: {summary: "The emergency stop is on."}
      - alert: KheperaControllerFault
        expr: kheperad_state{state="fault"} == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "A fault has stopped the robot. kheperactl status says why."}
      - alert: KheperaBatteryLow
        expr: kheperad_battery_low == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The battery is low, and evaluations are refused."}
