"""The upkeep that every worker shares in. There is no leader, so each chore is safe to race.

To add a chore, give it a file with a `run(context)` function, and list it in `scheduler.CHORES`.
A chore that may run the project's code has its file in `worker.project`.
A chore runs only once something wakes it: `scheduler._DUE_AT_START`, or its query in `store.poll`.
"""
