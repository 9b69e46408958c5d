# Prometheus alert rules. List this file under rule_files, and scrape each node in a job named "edge".
groups:
  - name: edge
    rules:
      - alert: EdgeNodeDown
        expr: up{job="edge"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."

      - alert: EdgeRequestsFailing
        expr: sum(rate(edge_requests_total{result="failed"}[1m])) / sum(rate(edge_requests_total[1m])) > 0.02
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests fail at an upstream, with no fallback."

      - alert: EdgeShedding
        expr: sum(rate(edge_requests_total{reason=~"overload|resource|breaker"}[1m])) / sum(rate(edge_requests_total[1m])) > 0.05
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are shed, or stopped by a breaker."

      - alert: EdgeServingFallbacks
        expr: sum(rate(edge_requests_total{result="degraded"}[5m])) / sum(rate(edge_requests_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a fallback."

      - alert: EdgeBreakerOpen
        expr: max by (upstream) (avg_over_time(edge_upstream_breaker_open[1m])) > 0.5
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "The breaker of {{ $labels.upstream }} is open."

      - alert: EdgeZoneRefusing
        expr: >
          sum by (zone) (rate(edge_limit_refused_total[5m]))
          / sum by (zone) (rate(edge_limit_refused_total[5m]) + rate(edge_limit_passed_total[5m])) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Zone {{ $labels.zone }} refuses {{ $value | humanizePercentage }} of its requests."

      - alert: EdgeSwitchedItselfOn
        expr: count by (switch) (edge_switch_on > edge_switch_overridden and changes(edge_switch_on[15m]) > 0)
        labels: {severity: warning}
        annotations:
          summary: "Switch {{ $labels.switch }} has turned itself on, on {{ $value }} nodes."

      - alert: EdgeSwitchForgotten
        expr: max by (switch) (edge_switch_overridden) == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: "An operator's setting has held switch {{ $labels.switch }} for half a day."

      - alert: EdgeStoreDown
        expr: edge_store_up == 0
        for: 30s
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} cannot use store {{ $labels.store }}. Its shared limits follow on_error, and switches do not reach it."

      - alert: EdgeStockLost
        expr: max by (zone) (edge_limit_lost) == 1
        labels: {severity: page}
        annotations:
          summary: "Total {{ $labels.zone }} has lost counts, and refuses orders. The error log says what to do."

      - alert: EdgeQueueBehind
        expr: max by (queue) (edge_queue_oldest_seconds) > 300
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The oldest request of queue {{ $labels.queue }} has waited {{ $value | humanizeDuration }}."

      - alert: EdgeQueueHasParkedRequests
        expr: max by (queue) (edge_queue_parked) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Accepted requests wait for an operator: edge ctl queue parked {{ $labels.queue }}"

      - alert: EdgeRoomStuck
        expr: max by (room) (edge_room_waiting) > 0 and sum by (room) (rate(edge_room_admitted_total[10m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Visitors wait at room {{ $labels.room }}, and none is let in."

      - alert: EdgeNearItsLimits
        expr: edge_cpu_ratio > 0.9 or edge_memory_ratio > 0.9 or (process_open_fds{job="edge"} / process_max_fds > 0.9)
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is short of CPU, memory or files. Add nodes."

      - alert: EdgeDiskHangs
        expr: edge_disk_hung_calls > 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "A file system of {{ $labels.instance }} does not answer."

      - alert: EdgeLogDropsLines
        expr: increase(edge_log_dropped_lines_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A log of {{ $labels.instance }} is blocked, or its disk is full."

      - alert: EdgeShedsForMemory
        expr: increase(edge_memory_shed_total[5m]) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is refusing requests for want of memory. Add memory or nodes."

      - alert: EdgeShedsForFiles
        expr: increase(edge_files_shed_total[5m]) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} is refusing requests near its limit on open files. Raise it, or add nodes."

      - alert: EdgeLoginsFailing
        expr: sum(increase(edge_admin_failed_logins_total[10m])) > 30
        labels: {severity: warning}
        annotations:
          summary: "Someone is guessing passwords at the admin API. The error log has the addresses."
