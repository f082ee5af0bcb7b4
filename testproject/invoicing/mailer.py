"""A stand-in for a mail service, with a real one's faults. Nothing leaves this machine."""

import time
import zlib

from .models import Mail

#: The first request for an address here is delivered, and then hangs.
SLOW_DOMAIN = "slow.example"
_LATENCY = 0.05
_HANG = 120


class Rejected(Exception):
    """The message can never be delivered."""


def send(to: str, subject: str, *, idempotency_key: str) -> None:
    """Deliver a message, unless one with this key was delivered already."""
    if "@" not in to:
        raise Rejected(f"{to!r} is not an address.")
    time.sleep(_LATENCY)
    first = not Mail.objects.filter(to=to).exists()
    fault = _fault(to) if first else None
    mail, _ = Mail.objects.get_or_create(
        idempotency_key=idempotency_key, defaults={"to": to, "subject": subject}
    )
    mail.requests += 1
    mail.delivered = mail.delivered or fault != "refuses"
    mail.save()
    if fault == "refuses":
        raise ConnectionRefusedError("The mail service is busy.")
    if fault == "drops":
        raise ConnectionResetError("The mail service hung up before it answered.")
    if fault == "hangs":
        time.sleep(_HANG)


def _fault(to: str) -> str | None:
    """What goes wrong with an address's first request: something, for about one in eight."""
    if to.endswith(f"@{SLOW_DOMAIN}"):
        return "hangs"
    return {0: "refuses", 1: "drops"}.get(zlib.crc32(to.encode()) % 16)
