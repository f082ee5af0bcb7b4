"""The user's place: the list that they came from, with its search, filters and page.

Links carry it in one query parameter. It is relative to the model's list, and is only ever that
list or a row's page, so it cannot lead to another site.
"""

import re

from django.http import HttpRequest, QueryDict
from django.utils.http import urlencode

PARAMETER = "back"
_PLACE = re.compile(r"(?:\d{1,19}/change/)?(?:\?[!-~]{0,2000})?")


def came_from(request: HttpRequest) -> str:
    place = request.GET.get(PARAMETER, "")
    return place if _PLACE.fullmatch(place) else ""


def of_this_page(request: HttpRequest, list_url: str) -> str:
    """What the links of this page carry. A row's page that was opened directly has no place."""
    if request.path == list_url:
        return f"?{request.GET.urlencode()}"
    if not (place := came_from(request)):
        return ""
    return f"{request.path.removeprefix(list_url)}?{urlencode({PARAMETER: place})}"


def of_the_list(request: HttpRequest) -> str:
    """The list's query, also if the user came from the list by way of a row's page."""
    place = came_from(request)
    if place and not place.startswith("?"):
        place = QueryDict(place.partition("?")[2]).get(PARAMETER, "")
    return place if place.startswith("?") and _PLACE.fullmatch(place) else ""
