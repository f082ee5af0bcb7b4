"""`runjobs`: a coordinator that keeps the leases, and runners that run the handlers.

Handlers hold the GIL, hang in C, leak and crash, so none runs in the process that must renew.
Each package calls only those below it, and hears back through return values.

    inline        `--inline`: the same coordinator, with threads in place of child processes
    coordinator   the loop: renew, write outcomes, do chores, claim, wait
    chores        upkeep, one file each
    pool          the runners, as the coordinator sees them
    start         how a child process comes to be like the coordinator
    leases        the leases that the worker holds, and what it has yet to write about them
    runner        the child process
"""
