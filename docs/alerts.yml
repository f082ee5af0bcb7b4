# Alert rules for django-leasejobs. Every web process reports the same figures, so each rule
# takes the largest over `instance`. docs/runbook.md says what to do about each.
groups:
  - name: leasejobs
    rules:
      - alert: LeasejobsMetricsAbsent
        expr: absent(leasejobs_workers)
        for: 5m
        labels:
          severity: page
        annotations:
          summary: No job metrics are arriving, so no other job alert can fire.

      - alert: LeasejobsQueueStalled
        expr: >
          max without (instance) (leasejobs_queue_oldest_job_age_seconds)
          > max without (instance) (leasejobs_queue_max_age_seconds)
        for: 1m
        labels:
          severity: page
        annotations:
          summary: A job in {{ $labels.queue }} has waited {{ $value | humanizeDuration }}.

      - alert: LeasejobsScheduleOverdue
        expr: >
          max without (instance) (leasejobs_schedule_lateness_seconds)
          > max without (instance) (leasejobs_schedule_late_after_seconds)
        for: 1m
        labels:
          severity: page
        annotations:
          summary: The schedule {{ $labels.schedule }} is {{ $value | humanizeDuration }} late.

      - alert: LeasejobsThresholdPassed
        expr: max without (instance) (leasejobs_check_failing{check=~"depth|dead_letters"}) == 1
        for: 5m
        labels:
          severity: page
        annotations:
          summary: The health check {{ $labels.check }} fails.

      - alert: LeasejobsNoWorkers
        expr: max without (instance) (leasejobs_workers) == 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: No worker is live.

      - alert: LeasejobsNewDeadLetters
        # The second half catches a handler's very first dead letter, which starts its series.
        expr: >
          max without (instance) (increase(leasejobs_jobs_dead_lettered_total[15m])) > 0
          or (
            max without (instance) (leasejobs_jobs_dead_lettered_total) > 0
            unless max without (instance) (leasejobs_jobs_dead_lettered_total offset 15m)
            and on (job) (leasejobs_workers offset 15m)
          )
        labels:
          severity: ticket
        annotations:
          summary: Jobs of {{ $labels.handler }} were dead-lettered.

      - alert: LeasejobsLeasesExpiring
        expr: >
          sum without (handler) (
            max without (instance) (increase(leasejobs_leases_expired_total[15m]))
          ) > 0
        for: 30m
        labels:
          severity: ticket
        annotations:
          summary: Workers of {{ $labels.queue }} keep dying or freezing.

      - alert: LeasejobsQueueLeftPaused
        expr: max without (instance) (leasejobs_queue_paused) == 1
        for: 4h
        labels:
          severity: ticket
        annotations:
          summary: The queue {{ $labels.queue }} is still paused.

      - alert: LeasejobsLineHeld
        expr: max without (instance) (leasejobs_held_lines) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: Ordered jobs wait behind a dead letter. Replay or discard it.

      - alert: LeasejobsVacuumHeldUp
        expr: max without (instance) (leasejobs_vacuum_held_up) == 1
        for: 1h
        labels:
          severity: ticket
        annotations:
          summary: An old transaction keeps vacuum from cleaning the job table.
