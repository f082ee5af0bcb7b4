"""The overview, which is the list of queues: is work getting done, and if not, why not."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_leasejobs import actions
from django_leasejobs.exceptions import InvalidOption
from django_leasejobs.models import Queue
from django_leasejobs.values.text import clean_name

from .charts import charts, handler_times
from .forms import Filters
from .read_only_admin import Confirmation, Console, GoBack, operation

_MOST_RUNNING = 10
_MOST_PROBLEMS = 20
_MOST_HANDLERS = 100


class QueueAdmin(Console):
    # A queue has a row only once it has been paused, so these go by its name.
    actions_list = ("leasejobs_pause_queue", "leasejobs_resume_queue")

    def list_page(self, request: HttpRequest) -> HttpResponse:
        from django_leasejobs.monitoring import snapshot

        state, only = snapshot(), Filters(request.GET).chosen().get("queue")
        queues = [
            (queue, self.buttons(request, [self.actions_list[queue.paused]], queue=queue.name))
            for queue in state.queues
        ]
        handlers = handler_times(state.taken_at, only, state.live_workers)
        return self.page(
            request,
            "overview",
            _("Overview"),
            live=True,
            state=state,
            problems=state.health.problems[:_MOST_PROBLEMS],
            more_problems=len(state.health.problems[_MOST_PROBLEMS:]),
            queues=queues,
            any_dead=any(queue.dead for queue in state.queues),
            only=only,
            views=[(_("all queues"), self.url(), not only)]
            + [(q, self.url(queue=q), q == only) for q in sorted(q.name for q in state.queues)],
            periods=[
                (_("Last hour"), _("a minute"), charts("minute", state.taken_at, only)),
                (_("Last day"), _("an hour"), charts("hour", state.taken_at, only)),
            ],
            handlers=handlers[:_MOST_HANDLERS],
            more_handlers=len(handlers[_MOST_HANDLERS:]),
            running=[job for job in state.running if only in (None, job.queue)][:_MOST_RUNNING],
        )

    def detail_page(self, request: HttpRequest, row: Queue) -> HttpResponse:
        return HttpResponseRedirect(self.url(queue=row.name))

    @operation("pause/", gettext_lazy("Pause"), "pause_queue")
    def leasejobs_pause_queue(self, request: HttpRequest) -> HttpResponse:
        text = _("No worker starts a job of this queue. Running jobs finish, and new ones wait.")
        done = _("Paused the queue “%(name)s”.")
        return self._ask(request, actions.pause, _("Pause the queue?"), text, _("Pause"), done)

    @operation("resume/", gettext_lazy("Resume"), "resume_queue")
    def leasejobs_resume_queue(self, request: HttpRequest) -> HttpResponse:
        text = _("Workers start the jobs of this queue again.")
        done = _("Resumed the queue “%(name)s”.")
        return self._ask(request, actions.resume, _("Resume the queue?"), text, _("Resume"), done)

    def _ask(
        self,
        request: HttpRequest,
        action: Callable[[str], int],
        title: str,
        text: str,
        verb: str,
        done: str,
    ) -> HttpResponse:
        try:
            name = clean_name(request.GET.get("queue", ""), "queue")
        except InvalidOption as error:
            raise GoBack(str(error)) from None
        asked = Confirmation(
            title,
            text,
            verb,
            lambda data: done % {"name": name} if action(name) else None,
            subject=lambda: Queue.objects.get(name=name),
            back=self.url(),
            facts=[(_("Queue"), name)],
        )
        return self.confirm(request, asked)
