"""The work of every contender's handler: appending when it ran, and when its job was sent."""

import os
import struct
import time
from functools import cache

MARK = struct.Struct("dd")


@cache
def _file():
    return os.open(os.environ["MARKS"], os.O_WRONLY | os.O_APPEND)


def mark(sent):
    os.write(_file(), MARK.pack(time.time(), sent))
