"""Tuning: what a statement asks of PostgreSQL's planner with `planner=`. Join these with +."""

Planner = tuple[str, ...]

# For a statement with a LIMIT. If stale statistics say that few rows match, the planner may choose
# a bitmap scan, which reads every match before it returns the first.
STOP_EARLY: Planner = ("enable_bitmapscan",)
# For a join with many rows from Python. A nested loop would read all their jobs for each row.
NO_NESTED_LOOP: Planner = ("enable_nestloop",)
# For a statement that looks costly and is not, so that compiling takes longer than running.
NO_JIT: Planner = ("jit",)
# For lookups by a list whose length the planner must guess, in a table that may be very large.
NO_FULL_SCAN: Planner = ("enable_seqscan",)
# For a statement that a coordinator repeats all the time: see `kept_plans`.
KEEP_PLAN: Planner = ("keep_plan",)

# What a session that keeps plans has turned off for good.
OFF_FOR_KEPT_PLANS: Planner = (*NO_FULL_SCAN, *STOP_EARLY, *NO_JIT)
