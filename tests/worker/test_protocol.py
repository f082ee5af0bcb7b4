"""The bytes on the pipes between a coordinator and its runners."""

import select
from itertools import chain, zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from django_leasejobs.store.outcomes import (
    NO_RESULT,
    Dead,
    ErrorDetails,
    Released,
    Retrying,
    Succeeded,
)
from django_leasejobs.worker import protocol

ERROR = ErrorDetails("raised", "builtins.ValueError", "ValueError: é", "Traceback", "app.f", "w")


def checkpoint(job_id, size):
    return (protocol.CHECKPOINT, (job_id, 1), "x" * size)


@pytest.mark.parametrize(
    "outcome",
    [
        NO_RESULT,
        Succeeded(result='"ok"', stored=True),
        Retrying(error=ERROR, counted=True, delay=2.5, losses=1, isolated=True),
        Dead(error=ERROR),
        Released(started=False, declined="f(x)", limit_key="f 1"),
    ],
    ids=lambda outcome: type(outcome).__name__,
)
def test_every_outcome_arrives_as_it_was_sent(outcome):
    sent = b"".join(protocol.frames([(protocol.FINISHED, protocol.pack_outcome(outcome))]))
    [(_, packed)] = protocol.Reader().feed(sent)
    assert protocol.unpack_outcome(packed) == outcome


@settings(deadline=None)
@given(st.lists(st.integers(0, 10_000), min_size=1, max_size=5), st.integers(1, 5000))
def test_messages_arrive_whole_however_reads_split_them(sizes, read_size):
    messages = [checkpoint(number, size) for number, size in enumerate(sizes)]
    data = b"".join(frame for message in messages for frame in protocol.frames([message]))
    reader = protocol.Reader()
    reads = (data[at : at + read_size] for at in range(0, len(data), read_size))
    assert [message for read in reads for message in reader.feed(read)] == messages


def test_every_frame_is_small_enough_for_the_kernel_to_write_whole():
    for size in (*range(select.PIPE_BUF - 60, select.PIPE_BUF), 1_000_000):
        assert max(map(len, protocol.frames([checkpoint(1, size)]))) <= select.PIPE_BUF


def test_large_messages_of_two_threads_do_not_mix():
    first, second = checkpoint(1, 20_000), checkpoint(2, 50_000)
    mixed = zip_longest(protocol.frames([first], 1), protocol.frames([second], 2), fillvalue=b"")
    assert protocol.Reader().feed(b"".join(chain(*mixed))) == [first, second]


def test_a_message_that_a_crash_cut_short_hides_no_other():
    *cut_short, _ = protocol.frames([checkpoint(1, 20_000)], 1)
    whole = protocol.frames([checkpoint(2, 5)], 2)
    assert protocol.Reader().feed(b"".join(cut_short + whole)) == [checkpoint(2, 5)]
