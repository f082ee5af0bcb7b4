"""What follows a Celery task: the rest of its chain, the body of its chord, and its callbacks."""

from typing import Any

from django.db.models import Q
from django.utils.translation import gettext as _

from django_leasejobs.models import Job

_MAX_NAMED = 10

HAS_SUCCESSORS = Q(task_id__isnull=False) & (
    Q(meta__celery__embed__chain__isnull=False)
    | Q(meta__celery__embed__chord__isnull=False)
    | Q(meta__celery__embed__callbacks__isnull=False)
)


def canvas_facts(job: Job) -> list[tuple[str, object]]:
    """Name the tasks that follow the job. Their arguments are left out, and may be secret."""
    if not job.task_id or not isinstance(job.meta, dict):
        return []
    embed = job.meta.get("celery", {}).get("embed", {})
    parts = [
        (_("Rest of its chain"), embed.get("chain", [])[::-1]),  # Celery stores a chain backwards.
        (_("Body of its chord"), [embed["chord"]] if "chord" in embed else []),
        (_("On success"), embed.get("callbacks", [])),
        (_("On failure"), embed.get("errbacks", [])),
    ]
    return [(label, _names(signatures)) for label, signatures in parts if signatures]


def _names(signatures: list[Any]) -> str:
    names = [str(signature.get("task")) for signature in signatures[:_MAX_NAMED]]
    return ", ".join(names + ["…"] * (len(signatures) > _MAX_NAMED))
