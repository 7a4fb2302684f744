# Prometheus rules for `tsync-host watch --listen`. The last expects a scrape job called tsync.
groups:
  - name: tsync
    rules:
      - alert: TsyncVmStalled
        expr: increase(tsync_incidents_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.vm }} on {{ $labels.instance }} stalled: {{ $labels.cause }}"
          description: "On that host, run: tsync-host incidents --guest {{ $labels.vm }}"

      - alert: TsyncVmKeepsLosingTime
        expr: rate(tsync_lost_seconds_total[5m]) > 0.1
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.vm }} on {{ $labels.instance }} loses {{ $value | humanizePercentage }} of its time: {{ $labels.cause }}"

      - alert: TsyncCannotSave
        expr: increase(tsync_trips_total{outcome="failed"}[30m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "tsync on {{ $labels.instance }} lost the evidence of a stall"
          description: "On that host, run: journalctl -u tsync-watch -p warning"

      - alert: TsyncHasOnlyCounters
        expr: tsync_tier_active{tier="ring"} == 0
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "tsync on {{ $labels.instance }} keeps no events, so a first short stall has no cause"
          description: "The host switches tasks too often for --budget, or tracing failed."

      - alert: TsyncIsNotWatching
        expr: up{job="tsync"} == 0 or time() - tsync_last_poll_timestamp_seconds > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "tsync on {{ $labels.instance }} is not watching"
