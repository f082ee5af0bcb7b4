"""Every statement that changes a job. Together they are the lease protocol.

    insert    new jobs, and the keys that make a second one a no-op
    promote   scheduled -> ready, when due
    claim     ready -> leased, with a new token
    limits    blocked -> leased, while the limit has room
    leases    the fence, renewal, and taking over what expired
    finish    leased -> done, dead, cancelled, or back to waiting
    operate   what an operator does: replay, discard, cancel, run now, pause
    prune     forgetting

A worker sends each step as one message, so the server never waits for it while holding a lock.
Nothing here imports a model at import time, because `@job` works before `django.setup()`.
"""
