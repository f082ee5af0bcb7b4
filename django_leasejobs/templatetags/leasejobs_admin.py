"""Tags and filters for the admin's templates. Django imports this even without the admin."""

import html
import re
from collections.abc import Collection
from datetime import datetime
from functools import cache
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode
from django.utils.safestring import mark_safe
from django.utils.translation import gettext as _

from django_leasejobs.models import State
from django_leasejobs.values.durations import describe, describe_between, exactly, format_instant
from django_leasejobs.values.masking import Secrets

register = template.Library()

_NOTHING = "\N{EN DASH}"
# Tags are not masked, nor are elements that hold our own labels or what the user typed. The user
# knows that text, so a mask in it would reveal the secret.
_NOT_MASKED = r"""
    <(?P<tag>dt|th|h2|h3|label|button|nav|time|textarea)\b.*?</(?P=tag)>
    | <(?:a|span)\ class="lj-(?:badge|button)\b[^>]*>[^<]* | <[^>]*>"""
_MARKUP = re.compile(rf"{_NOT_MASKED} | (?P<text>[^<]+)", re.DOTALL | re.VERBOSE)


@register.simple_block_tag(takes_context=True)
def masked(context: Any, content: str, secrets: Secrets) -> str:
    """Mask the secrets in all the text of a block, unless this user may see them."""
    if context["reveal"]:
        return content

    @cache
    def mask(markup: str) -> str:
        text = html.unescape(markup)
        return markup if (safe := secrets.mask(text)) == text else html.escape(safe)

    # The markup was safe, and `mask` escapes whatever it changes.
    return mark_safe(_MARKUP.sub(lambda m: mask(m[0]) if m["text"] else m[0], content))


@register.filter
def is_public(text: str, secrets: Secrets | None) -> bool:
    """Whether the text may stand in an address, where `masked` does not reach."""
    return secrets is None or secrets.mask(text) == text


@register.filter
def duration(seconds: object) -> str:
    return describe(seconds) if isinstance(seconds, int | float) else _NOTHING


@register.filter
def exact_duration(seconds: object) -> str:
    """For a setting. `duration` rounds, which suits a measurement."""
    return exactly(seconds) if isinstance(seconds, int | float) else _NOTHING


@register.filter
def number(value: object) -> str:
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value or 0)


@register.filter
def stamp(instant: object) -> str:
    return format_instant(instant) if isinstance(instant, datetime) else _NOTHING


@register.filter
def relative(instant: object, now: datetime) -> str:
    """Such as "3 min ago", with the instant itself as a tooltip."""
    if not isinstance(instant, datetime):
        return _NOTHING
    seconds = (instant - now).total_seconds()
    text = _("in %(time)s") if seconds > 0 else _("%(time)s ago")
    size = abs(seconds)
    text %= {"time": describe(round(size / 60) * 60 if size >= 120 else round(size))}
    text = _("now") if size < 1 else text
    tag = '<time datetime="{}" title="{}">{}</time>'
    return format_html(tag, instant.isoformat(), stamp(instant), text)


@register.filter
def took(failure: Any) -> str:
    if failure.started_at is None:
        return _NOTHING
    return describe_between(failure.started_at, failure.failed_at)


@register.filter
def badge(state: str, label: object = None) -> str:
    label = label or dict(State.choices).get(state, state)
    return format_html('<span class="lj-badge lj-is-{}">{}</span>', state, label)


@register.filter
def breakable(name: object) -> str:
    """A dotted name that may wrap after its dots."""
    parts = str(name).split(".")
    return format_html(".<wbr>".join(["{}"] * len(parts)), *parts)


@register.simple_tag(takes_context=True)
def link(context: Any, model: str, text: object, pk: object = None, **query: Any) -> str:
    """A link to a row or a filtered list, or plain text if this user may not open it."""
    if not (url := context["links"].get(model)):
        return format_html("{}", text)
    if pk is not None:
        url += f"{pk}/change/"
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return format_html('<a href="{}">{}</a>', f"{url}?{urlencode(given)}" if given else url, text)


@register.simple_tag(takes_context=True)
def row_url(context: Any, pk: object) -> str:
    """The address of a row of this list. It remembers the list's search, filters and page."""
    query = f"?{urlencode({'back': place})}" if (place := context["place"]) != "?" else ""
    return f"{context['list_url']}{pk}/change/{query}"


@register.simple_tag(takes_context=True)
def job_link(context: Any, pk: object) -> str:
    return link(context, "job", f"#{pk}", pk)


@register.simple_tag(takes_context=True)
def with_job_links(context: Any, text: str, ids: Collection[int]) -> str:
    """The text, with a link on each "#4" whose number is in `ids`."""
    links = {f"#{pk}": job_link(context, pk) for pk in ids}
    return format_html_join("", "{}", ([links.get(p, p)] for p in re.split(r"(#\d+)", text)))


@register.inclusion_tag("leasejobs/admin/parts/progress_bar.html")
def bar(total: int | None, **shares: int | None) -> dict[str, object]:
    """A progress bar with a segment for each state. The first state counts as the progress."""
    segments, x = [], 0.0
    for state, count in shares.items():
        if total and total > 0 and count and count > 0:
            width = min(max(100 * count / total, 0.7), 100.0)
            segments.append((state, f"{min(x, 100 - width):.2f}", f"{width:.2f}"))
            x += width
    done = next(iter(shares.values())) or 0
    return {"segments": segments, "done": done, "total": total}
