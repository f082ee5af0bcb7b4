"""`runjobs --inline`: the same coordinator on a thread, and one job at a time on the main thread.

    worker      the coordinator's parts, and the threads that they run on
    pool        the main thread, as the coordinator sees it
    runner      the main thread's loop
    stopper     timeouts, and what happens to a job that does not stop when asked
    interrupt   raising an exception in the handler, from another thread
    project     the project process's work, on threads

Nothing that this package imports may need what Windows lacks.
"""
