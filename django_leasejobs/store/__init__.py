"""Every statement that changes a job. The lease protocol is in four files, best read in order:

    claim     ready -> leased, under a new token
    fence     the condition under which a lease's holder may write
    leases    renewing a lease, and taking over one that has expired
    finish    leased -> done, dead, cancelled, or back to waiting

`tuning` makes them faster and changes no result. Jobs arrive by `insert`, `promote` and `limits`,
are changed by hand in `operate`, and leave by `prune`. `debounce`, `expire` and `on_dead` serve the
options of those names. Workflows are in `steps`, `waits`, `wake`, `children`, `undo` and
`replayed_steps`. `reports` and `waiting_limits` only read.

A worker sends each step as one message, so the server never waits for it while holding a lock.
Nothing here imports a model, because `@job` works before `django.setup()`.
"""
