"""Celery's tasks as jobs. The project keeps Celery, and we are its broker, worker and backend.

source          the one module that is imported without Celery; `app` finds the project's app
transport       a published message becomes a job, by way of `messages` and `routing`
task_spec       a task as a handler
tracer          one attempt, in the order of Celery's own worker; `attempt` is its state
endings         the transaction in which an attempt ends and its canvas goes on
canvas_steps    what waits for a task, and so fails with it
chords          counting a chord's members, and enqueuing its body
late_reports    telling Celery of a task that was cancelled, timed out or crashed
result_backend  AsyncResult reads the job's row, as `task_states` decides

beat            periodic tasks as schedules
control         revoke, and the commands that `inspection` answers
lifecycle       the signals and bootsteps of a worker's start and end
wiring          connects those three to the worker and to the app
differences     what `leasejobs verify` says about the app
"""
