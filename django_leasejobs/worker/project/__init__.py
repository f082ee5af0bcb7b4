"""The project process: the child that runs the project's code on the coordinator's behalf.

Log handlers, signal receivers, backoff functions and the imports of tasks can hang, hold the GIL or
crash. The coordinator sends such work here, and never waits for the answer.
"""
