"""Refuse to act on a schedule that someone has changed since its confirmation was shown."""

from typing import Any

from django.http import HttpRequest
from django.utils.crypto import salted_hmac
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from django_leasejobs.db import database
from django_leasejobs.models import Schedule

from .confirmation_token import Token
from .operations import Act, Outdated
from .schedule_forms import ScheduleForm

_Texts = dict[str, str]


def unless_changed(
    request: HttpRequest, schedule: Schedule, act: Act, *, editing: bool = False
) -> Act:
    """Wrap `act`, so that it runs only on the schedule as it was shown, and under its lock."""
    token, pk = Token.of(request), schedule.pk
    shown = token.remember(lambda: _digests(_texts(schedule)))

    def checked(data: dict[str, Any]) -> str | None:
        with database().transaction():
            stored = Schedule.objects.select_for_update(no_key=True).filter(pk=pk).first()
            if stored is None:
                return None
            texts = _texts(stored)
            current = _digests(texts)
            if not (changed := {n: texts[n] for n in texts if current[n] != shown.get(n)}):
                return act(data)
        # The user is told of the change now, so the next press may go ahead.
        token.shown = current
        raise _edit_refused(request, changed, shown) if editing else _action_refused(changed)

    return checked


def _action_refused(changed: _Texts) -> Outdated:
    """Names only: this user may not be allowed to see the values."""
    text = _(
        "Nothing was done, because this schedule was changed after you opened this page: "
        "%(fields)s. Confirm again to go ahead with the schedule as it is now."
    )
    return Outdated(text % {"fields": ", ".join(map(_label, changed))})


def _edit_refused(request: HttpRequest, changed: _Texts, shown: _Texts) -> Outdated:
    """Fields that the user left alone take the new values, so that saving again keeps those."""
    typed = _digests({name: request.POST.get(name, "") for name in changed})
    untouched = {name: text for name, text in changed.items() if typed[name] == shown.get(name)}
    notes = {}
    for name, text in changed.items():
        note = _("It is now “%(value)s”.") if text else _("It is now empty.")
        notes[name] = note % {"value": Truncator(text).chars(500)}
        if name not in untouched and typed[name] != _digests({name: text})[name]:
            notes[name] += " " + _("Saving again replaces that with what you typed.")
    text = _(
        "Nothing was saved, because this schedule was changed after you opened the form: "
        "%(fields)s. What you typed is kept. Check the form, and save again."
    )
    return Outdated(text % {"fields": ", ".join(map(_label, changed))}, untouched, notes)


def _label(name: str) -> str:
    return str(ScheduleForm.base_fields[name].label)


def _texts(schedule: Schedule) -> _Texts:
    values = ScheduleForm.initial_for(schedule)
    return {n: "" if values[n] is None else str(values[n]) for n in ScheduleForm.base_fields}


def _digests(texts: _Texts) -> _Texts:
    """Keyed digests, because anyone who gets a page can read its token. Browsers send CRLF."""
    return {
        name: salted_hmac(__name__, text.replace("\r\n", "\n"), algorithm="sha256").hexdigest()[:24]
        for name, text in texts.items()
    }
