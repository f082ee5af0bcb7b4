site_name: django-leasejobs
site_description: Background jobs and schedules for Django, kept in your database.
strict: true
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - toc:
      permalink: true
  # Reads the title of a code block, which plain Markdown takes for text.
  - pymdownx.superfences
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorial:
      - quickstart.md
  - Recipes:
      - recipes/tenants.md
      - recipes/export-progress.md
      - recipes/scheduled-command.md
      - recipes/webhooks.md
      - recipes/approval-workflow.md
      - recipes/debounced-reindex.md
      - recipes/debugging.md
      - recipes/testing-with-time.md
      - from-celery.md
      - deploying.md
      - failover.md
      - scaling.md
      - runbook.md
  - Explanation:
      - guarantees.md
      - running-twice.md
      - failures.md
      - runners.md
      - performance.md
      - comparison.md
      - architecture.md
  - "Reference: writing":
      - writing-jobs.md
      - arguments.md
      - retries.md
      - keys.md
      - running-job.md
      - decorators.md
      - schedules.md
      - cron.md
      - run-time-schedules.md
      - batches.md
      - workflows.md
      - limits.md
      - middleware.md
      - order.md
      - timing.md
      - Async jobs: async.md
      - django-tasks.md
      - celery-beat.md
      - celery-differences.md
      - testing.md
      - reference.md
  - "Reference: operating":
      - workers.md
      - development.md
      - admin.md
      - actions.md
      - operating-workflows.md
      - command-line.md
      - monitoring.md
      - metrics.md
      - logs.md
      - sentry.md
  - Project:
      - contributing.md
      - changelog.md
