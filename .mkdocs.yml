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
  - quickstart.md
  - Writing:
      - writing-jobs.md
      - schedules.md
      - batches.md
      - limits.md
      - middleware.md
      - order.md
      - timing.md
      - django-tasks.md
      - testing.md
      - from-celery.md
  - Recipes:
      - recipes/tenants.md
      - recipes/export-progress.md
      - recipes/scheduled-command.md
      - recipes/webhooks.md
      - recipes/debounced-reindex.md
      - recipes/debugging.md
      - recipes/testing-with-time.md
  - Operating:
      - workers.md
      - Async jobs: async.md
      - deploying.md
      - admin.md
      - monitoring.md
      - sentry.md
      - runbook.md
  - Reference:
      - reference.md
      - command-line.md
      - guarantees.md
      - performance.md
  - Project:
      - architecture.md
      - contributing.md
      - changelog.md
