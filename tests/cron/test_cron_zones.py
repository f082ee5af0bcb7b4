from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from django_leasejobs.cron import get_zone


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("utc", "UTC"),
        ("EUROPE/BERLIN", "Europe/Berlin"),
        ("\u00a0Europe / Berlin\r\n", "Europe/Berlin"),
        ("'america/new york'", "America/New_York"),
        ("America/Port\u2013au\u2013Prince", "America/Port-au-Prince"),
        ("etc/gmt+5", "Etc/GMT+5"),
        ("cet", "CET"),
        (ZoneInfo("Asia/Tokyo"), "Asia/Tokyo"),
        (UTC, "UTC"),
    ],
)
def test_a_zone_is_found_as_people_type_it(typed, key):
    assert get_zone(typed).key == key


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ("new york", "Did you mean 'America/New_York'?"),
        ("Europe/Tokyo", "Did you mean 'Asia/Tokyo'?"),
        ("Tokio", "'Asia/Tokyo'"),
        ("EDT", "'America/New_York'"),
        ("ist", "'Asia/Kolkata' or 'Europe/Dublin'"),
        ("UTC+2", "'Etc/GMT-2'"),
        ("GMT-5", "'Etc/GMT+5'"),
        ("+5:30", "'UTC+05:30'"),
        ("+24:00", "name the place"),
        ("", "Use an IANA name"),
        ("Europe", "unknown"),
        ("tzdata.zi", "unknown"),
        ("../zoneinfo/UTC", "unknown"),
        ("Europe/../UTC", "unknown"),
        ("/usr/share/zoneinfo/UTC", "unknown"),
        ("UTC\x00", "unknown"),
        (None, "not NoneType"),
        (2, "not int"),
        pytest.param("x" * 1_000_000, "the limit is 100", id="very long"),
    ],
)
def test_a_refused_zone_comes_with_the_likely_fix(typed, advice):
    with pytest.raises(ValueError, match=r"[Tt]ime zone") as refusal:
        get_zone(typed)
    assert advice in str(refusal.value)
