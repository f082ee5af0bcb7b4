"""A workflow's timeline, for its job's page: a page of its steps, and their children as a tree."""

from dataclasses import dataclass, field
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest

from django_leasejobs.db.time_limits import TooSlow, within
from django_leasejobs.models import Batch, Job, Step
from django_leasejobs.monitoring.children import ChildCounts, count_children, some_children
from django_leasejobs.monitoring.why_workflow import with_weekday

from .calls import show
from .list_rows import add_calls, with_small_payloads
from .pagination import QUERY_TIMEOUT
from .step_secrets import add_step_call, with_small_values

STEPS_PER_PAGE = 100
# The tree is bounded in each direction, however many children there are.
CHILDREN_PER_GATHER = 10
MAX_GATHERS = 20
MAX_DEPTH = 3
_SHORT_RESULT = 80
# The colour of a record's state, as that of a job's state.
_TONES = {"retrying": "failed", "failed": "dead", "timed_out": "failed", "rewound": "cancelled"}


@dataclass(kw_only=True)
class Branch:
    """One gather in the tree. Each child is a job, with its own `branches`."""

    step: Step
    counts: ChildCounts | None = None
    children: list[Any] = field(default_factory=list)
    # False if it was left out, to keep the page quick.
    loaded: bool = False

    @property
    def not_shown(self) -> int:
        return self.counts.total - len(self.children) if self.counts else 0


def timeline_context(request: HttpRequest, job: Job, reveal: bool) -> dict[str, Any]:
    parents = Batch.objects.filter(pk=job.batch_id, gathered=True) if job.batch_id else None
    context = {"parent_id": parents and parents.values_list("parent_job_id", flat=True).first()}
    if job.workflow is None:
        return context
    # Pages count from the latest step, so that the first page shows what is happening now.
    latest_first = with_small_values(job.steps.order_by("-position"))
    page = Paginator(latest_first, STEPS_PER_PAGE).get_page(request.GET.get("steps"))
    steps = list(page)
    undone = job.steps.filter(kind="undo", state="done", name__in={step.name for step in steps})
    undone_steps = set(undone.values_list("name", "key", "number"))
    for step in steps:
        step.undone = step.kind == "step" and (step.name, step.key, step.number) in undone_steps
        _add_details(step, reveal)
    gathers = [step for step in steps if step.kind == "gather"]
    for step in gathers:
        step.branch = Branch(step=step)
    _load_tree([step.branch for step in gathers], reveal)
    return context | {"timeline": steps[::-1], "timeline_page": page}


def _add_details(step: Any, reveal: bool) -> None:
    add_step_call(step, reveal)
    step.tone = "cancelled" if step.abandoned or step.undone else _TONES.get(step.state, step.state)
    step.until_text = step.until and with_weekday(step.until)
    if step.finished_at:
        step.seconds = max((step.finished_at - step.started_at).total_seconds(), 0)
    if step.kind != "gather" and step.small_result is not None:
        step.shown_result = show(step.small_result, reveal)
        one_line = " ".join(line.strip() for line in step.shown_result.splitlines())
        step.short_result = one_line if len(one_line) <= _SHORT_RESULT else None
    step.too_large = step.kind != "gather" and step.result_is_large


def _load_tree(level: list[Branch], reveal: bool) -> None:
    """Load the tree level by level, so that one deep child cannot use up the whole page."""
    room = MAX_GATHERS
    for depth in range(1, MAX_DEPTH + 1):
        loading, level = level[:room], []
        room -= len(loading)
        for branch in loading:
            try:
                with within(QUERY_TIMEOUT):
                    _load_branch(branch, reveal)
            except TooSlow:
                return
            workflows = [child for child in branch.children if child.workflow]
            for child in workflows if depth < MAX_DEPTH else ():
                gathers = child.steps.filter(kind="gather").defer("args", "kwargs", "result")
                child.branches = [Branch(step=step) for step in gathers.order_by("-position")[:1]]
                level += child.branches


def _load_branch(branch: Branch, reveal: bool) -> None:
    if counts := count_children(branch.step):
        ids = some_children(branch.step, counts, CHILDREN_PER_GATHER, pending=False)
        jobs = Job.objects.only("name", "state", "workflow")
        found = with_small_payloads(jobs).in_bulk(ids)
        # If all children are shown, they keep the gather's order. Otherwise dead ones lead.
        ids = sorted(ids) if counts.total <= CHILDREN_PER_GATHER else ids
        branch.children = [found[pk] for pk in ids if pk in found]
        add_calls(branch.children, reveal)
    branch.counts, branch.loaded = counts, True
