"""The overview page, which lists the queues and shows whether work is getting done."""

from collections.abc import Callable, Sequence

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Job, Queue
from django_leasejobs.monitoring import snapshot
from django_leasejobs.monitoring.health_report import HeldLine, PausedQueue
from django_leasejobs.monitoring.snapshot_types import QueueStatus
from django_leasejobs.values.text import clean_name

from . import no_matches
from .charts import charts
from .filters import Filters
from .handler_times import handler_times
from .operations import Confirmation, operation
from .read_only_admin import Button, GoBack, ReadOnlyAdmin

_MAX_RUNNING = 10
_MAX_PROBLEMS = 20
_MAX_HANDLERS = 100


class QueueAdmin(ReadOnlyAdmin):
    # A queue has a row only once it has been paused, so these operations take its name.
    actions_list = ("leasejobs_pause_queue", "leasejobs_resume_queue")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        state, only = snapshot(), Filters(request.GET).chosen.get("queue")
        every_queue = (*state.queues, *state.idle_queues)
        queues = [(queue, self._queue_buttons(request, queue)) for queue in every_queue]
        stopping = sum(worker.stopping for worker in state.workers)
        handlers = handler_times(state.taken_at, only, state.live_workers)
        return self.render(
            request,
            "overview",
            _("Overview"),
            live=True,
            state=state,
            problems=state.health.problems[:_MAX_PROBLEMS],
            more_problems=len(state.health.problems[_MAX_PROBLEMS:]),
            queues=queues,
            pauses=state.health.paused_queues,
            pause_notes=self._with_history_urls(state.health.paused_queues[:_MAX_PROBLEMS]),
            held_lines=_with_scopes(state.health.held_lines[:_MAX_PROBLEMS]),
            more_held_lines=len(state.health.held_lines[_MAX_PROBLEMS:]),
            working=len(state.live_workers) - stopping,
            stopping=stopping,
            unknown=no_matches.unknown_names({"queue": only} if only else {}),
            any_dead=any(queue.dead for queue in state.queues),
            only=only,
            views=[(_("all queues"), self.url(), not only)]
            + [(q, self.url(queue=q), q == only) for q in sorted(q.name for q in every_queue)],
            periods=[
                (_("Last hour"), _("a minute"), charts("minute", state.taken_at, only)),
                (_("Last day"), _("an hour"), charts("hour", state.taken_at, only)),
            ],
            handlers=handlers[:_MAX_HANDLERS],
            more_handlers=len(handlers[_MAX_HANDLERS:]),
            running=[job for job in state.running if only in (None, job.queue)][:_MAX_RUNNING],
        )

    def _queue_buttons(self, request: HttpRequest, queue: QueueStatus) -> list[Button]:
        name = "leasejobs_resume_queue" if queue.paused else "leasejobs_pause_queue"
        return self.buttons(request, [name], queue=queue.name)

    def _with_history_urls(self, pauses: Sequence[PausedQueue]) -> list[tuple[PausedQueue, str]]:
        rows = Queue.objects.filter(name__in=[pause.queue for pause in pauses])
        view = f"{self.opts.app_label}_queue_history"
        urls = {row.name: self.reverse(view, row.pk, back="?") for row in rows}
        return [(pause, urls.get(pause.queue, "")) for pause in pauses]

    def detail_page(self, request: HttpRequest, row: Queue) -> HttpResponse:
        return HttpResponseRedirect(self.url(queue=row.name))

    @operation("pause/", gettext_lazy("Pause"), "pause_queue")
    def leasejobs_pause_queue(self, request: HttpRequest) -> Confirmation:
        text = _("No worker starts a job of this queue. Running jobs finish, and new ones wait.")
        done = _("Paused the queue “%(name)s”.")
        return _confirm(request, actions.pause, done, _("Pause the queue?"), text, _("Pause"))

    @operation("resume/", gettext_lazy("Resume"), "resume_queue")
    def leasejobs_resume_queue(self, request: HttpRequest) -> Confirmation:
        text = _("Workers start the jobs of this queue again.")
        done = _("Resumed the queue “%(name)s”.")
        return _confirm(request, actions.resume, done, _("Resume the queue?"), text, _("Resume"))


def _with_scopes(lines: Sequence[HeldLine]) -> list[tuple[HeldLine, str | None]]:
    holders = Job.objects.filter(pk__in=[line.job_id for line in lines])
    scopes = dict(holders.values_list("pk", "scope"))
    return [(line, scopes.get(line.job_id)) for line in lines]


def _confirm(
    request: HttpRequest, action: Callable[[str], int], done: str, title: str, text: str, verb: str
) -> Confirmation:
    try:
        name = clean_name(request.GET.get("queue", ""), "queue")
    except InvalidOption as error:
        raise GoBack(str(error)) from None
    return Confirmation(
        title,
        text,
        verb,
        lambda data: done % {"name": name} if action(name) else None,
        subject=lambda: Queue.objects.get(name=name),
        facts=[(_("Queue"), name)],
    )
