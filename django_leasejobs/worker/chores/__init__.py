"""The upkeep that every worker shares in. There is no leader, so each chore is safe to race.

To add a chore, give it a file with a `run(context)` function, and list it in `scheduler.CHORES`.
It runs once something wakes it: put it in `scheduler._DUE_AT_START`, or give it a query in `poll`.
"""
