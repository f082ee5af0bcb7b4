"""Starting a child process that has all that the project did to the coordinator's process.

There are two ways, and `launch` chooses one for the worker's life.

    rerun      Run the command line again, in a new interpreter. `runjobs` then becomes the child.
    template   Fork a copy of the process, for a program that must not run twice.

`child` is where both arrive.
"""
