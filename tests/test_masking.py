"""Masking text, without a database or a page."""

import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from django_leasejobs.values.masking import Secrets
from django_leasejobs.values.secret_names import MASK, is_secret

FORMS = {
    "plain": str,
    "upper": str.upper,
    "url": quote,
    "form": quote_plus,
    "url twice": lambda text: quote(quote_plus(text)),
    "repr": lambda text: repr(text + "\"'")[1:-4],
    "ascii": lambda text: ascii(text)[1:-1],
    "bytes": lambda text: repr(text.encode())[2:-1],
    "json": lambda text: json.dumps(text)[1:-1].replace("/", "\\/"),
    "json in json": lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    "html": html.escape,
    "hex": lambda text: text.encode().hex(),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "base64 after a name": lambda text: base64.b64encode(f"bob:{text}".encode()).decode(),
    "base64url": lambda text: base64.urlsafe_b64encode(f"anna:{text}".encode()).decode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_masked_in_every_encoding(form):
    for secret in ("x7Qp", "a/b+c d=&<e>'f\"\\g\nh", "пароль-é-🔑-9", "50%41\\n&amp;k"):
        masked = Secrets([{"token": secret}]).mask(f"got ({FORMS[form](secret)}) back")
        assert masked == f"got ({MASK}) back", secret


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("has Xw93kfLq0Pz in it", "has # in it"),
        ("starts with sk_4eC", "starts with #"),
        ("ends with 7dcB2m", "ends with #"),
        ("sk_4… and ...cB2m", "#… and ...#"),
        ("refused hunt2", "refused #"),
        ("refused s3c/r3t, s3c%2Fr3t", "refused #, #"),
        ("user app is unknown at db", "user app is unknown at db"),
    ],
)
def test_a_part_of_a_secret_is_masked(text, masked):
    payload = {"key": "sk_4eC39HqXw93kfLq0PzjT1zdp7dcB2m", "auth": "bob:hunt2"}
    secrets = Secrets([payload, {"url": "postgres://app:s3c%2Fr3t@db/shop"}])
    assert secrets.mask(text) == masked.replace("#", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach postgres://app:{}@db:5432/shop",
        "redis://:{}@cache",
        "amqp://app:{}…",
        "https%3A%2F%2Fapp%3A{}%40host",
        "GET /v1?page=2&api_key={}&sort=up",
        "headers were {{'Cookie': '{}', 'Accept': 'text'}}",
        "host=db password={} user=app",
        "sent Bearer {} and failed",
    ],
)
def test_what_a_text_marks_as_secret_is_masked_without_being_known(text):
    assert Secrets().mask(text.format("Xw93kfLq0Pz")) == text.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'CH'",
        "        rows = sorted(rows, key=len)",
        "http://localhost:8000/@anna?page=2",
        "Basic authentication failed for anna@example.com",
        "100% of C:\\users &amp; %zz \\ud83d \\xff%c3",
    ],
)
def test_ordinary_text_stays_as_it_is(text):
    assert Secrets([{"secret": "{\n            9z8y7x6w\n}"}]).mask(text) == text


def test_names_that_django_lacks_are_secret_too():
    assert all(map(is_secret, ["pwd", "DB_PWD", "credentials", "Set-Cookie", "card_pin", "token"]))
    assert not any(map(is_secret, ["shipping", "credit", "footprint", "account"]))


def test_a_part_of_a_mebibyte_is_masked_whole():
    secret = base64.b64encode(random.Random(1).randbytes(786_000)).decode()
    secrets = Secrets([{"private_key": secret}])
    for start in range(500_000, 500_008):
        masked = secrets.mask(f"it was refused: {secret[start : start + 15]} was the reason")
        before, after = masked.split(MASK)  # A few characters beside the part may go with it.
        assert before in ("it was refused: "[:kept] for kept in range(6, 17))
        assert after in (" was the reason"[lost:] for lost in range(10))
