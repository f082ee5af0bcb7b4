"""A job runs in the language and the time zone of the code that enqueued it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.utils import timezone, translation

from django_leasejobs.core.current_job import CurrentJob
from django_leasejobs.cron import get_zone

__all__ = ["LocaleMiddleware"]


class LocaleMiddleware:
    def capture(self) -> dict[str, str | None] | None:
        """What differs from the project's defaults. A language of None means no translation."""
        captured: dict[str, str | None] = {}
        if (language := translation.get_language()) != settings.LANGUAGE_CODE:
            captured["language"] = language
        if (zone := timezone.get_current_timezone()) != timezone.get_default_timezone():
            captured["timezone"] = str(get_zone(zone))
        return captured or None

    @contextmanager
    def around(self, job: CurrentJob, captured: dict[str, str | None] | None) -> Iterator[None]:
        captured = captured or {}
        language, zone = captured.get("language", settings.LANGUAGE_CODE), captured.get("timezone")
        with translation.override(language), timezone.override(get_zone(zone) if zone else None):
            yield
