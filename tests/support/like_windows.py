"""`python -m django`, without the modules and names that Python lacks on Windows."""

import asyncio  # noqa: F401  On Windows, the standard library takes other paths in these.
import os
import select
import selectors
import signal
import socket
import subprocess  # noqa: F401
import sys

MODULES = ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty")
# `os.waitpid`, `os.WNOHANG` and `socket.AF_UNIX` stay, for subprocess and asyncio on this system.
NAMES = {
    os: """fork forkpty killpg setsid setpgid setpgrp getpgid getpgrp getsid getuid geteuid wait
        wait3 wait4 waitid pread pipe2 register_at_fork set_blocking get_blocking sysconf
        sched_getaffinity mkfifo nice O_NONBLOCK O_ASYNC EX_SOFTWARE""",
    select: "poll epoll POLLIN POLLOUT PIPE_BUF",
    signal: """SIGUSR1 SIGUSR2 SIGKILL SIGSTOP SIGCONT SIGCHLD SIGHUP SIGALRM SIGPIPE SIGQUIT
        SIGWINCH alarm setitimer pause pthread_kill pthread_sigmask siginterrupt sigwait""",
    selectors: "PollSelector EpollSelector",
    socket: "send_fds recv_fds",
}

if __name__ == "__main__":
    sys.modules.update(dict.fromkeys(MODULES))
    for module, names in NAMES.items():
        for name in names.split():
            vars(module).pop(name, None)

    selectors.DefaultSelector = selectors.SelectSelector

    from django.core.management import execute_from_command_line

    execute_from_command_line()
