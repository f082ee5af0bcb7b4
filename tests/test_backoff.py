import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from django_leasejobs.core.backoff import doubling, retry_delay


def test_the_delay_doubles_up_to_an_hour():
    assert [doubling(5, n, 0) for n in (1, 2, 3, 10, 11, 2**31)] == [5, 10, 20, 2560, 3600, 3600]


@settings(derandomize=True, database=None)
@given(st.floats(0, 3600), st.integers(1, 2**31), st.floats(0, 1))
def test_jitter_stays_within_a_quarter_and_under_the_hour(first, failures, chance):
    plain = doubling(first, failures, 0)
    assert plain * 0.749 <= doubling(first, failures, chance) <= min(plain * 1.251, 3600)


def test_jobs_that_failed_together_do_not_retry_together():
    assert len({retry_delay(5, 20) for _ in range(10)}) > 1


@pytest.mark.parametrize(
    "broken", [lambda n: 1 / 0, lambda n: None, lambda n: -1, lambda n: 10.0**300, lambda n: exit()]
)
def test_a_broken_backoff_function_gives_way_to_the_default(broken, caplog):
    assert 5 <= retry_delay(broken, 1) <= 6.25
    assert "backoff function failed" in caplog.text


def test_a_backoff_function_is_given_the_failures_and_obeyed():
    assert retry_delay(lambda failures: failures * 7200, 3) == 21600
