"""`runjobs`: a coordinator that keeps the leases, and runners that run the handlers.

Handlers hold the GIL, hang in C, leak and crash, so none runs in the process that must renew.

    coordinator   the loop: renew, record, chores, claim, wait
    sources       where the next claim comes from; `pace` decides how much
    ledger        the leases in hand, and outcomes on their way to the database
    courier       writes large batches of successes beside the next claim
    chores        promoting, reclaiming, firing schedules, pruning
    pool          the runners; `supervisor` watches one, `process` is its operating-system side
    runner        the child's main; `execution` runs one job, `housekeeping` cleans up after it
    blame         what each kind of ending costs a job
    liveness      the probe that tells whether the loop still turns; `reload` serves development
"""
