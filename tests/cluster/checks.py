"""What must be true after the run, and proof that the main checks can fail."""

from itertools import pairwise

from django.db import transaction

from django_leasejobs.models import Job
from tests.chaos import options, workload
from tests.store.helpers import kill, sql
from tests.testapp.jobs import chaos
from tests.testapp.models import Effect

from . import jobs


def check(loaded, enqueued):
    """`loaded` is from the chaos workload, and `enqueued` from `Fleet.stop_enqueuing`."""
    stored = {str(args[0]) for args in Job.objects.values_list("args", flat=True) if args}
    # A commit that got no answer may or may not have happened. If it did, the job must run.
    expected = [*loaded, *enqueued["committed"], *(enqueued["unknown"] & stored)]
    [(runs, occurrences, seconds)] = sql("""
        SELECT count(*), count(DISTINCT occurrence),
            extract(epoch FROM max(occurrence) - min(occurrence)) FROM fired""")
    return {
        "committed jobs that were lost": len(enqueued["committed"] - stored),
        "rolled-back jobs that were stored": len(enqueued["rolled-back"] & stored),
        "occurrences that fired twice": runs - occurrences,
        "occurrences that never fired": int(seconds) + 1 - occurrences,
        "runs of an exclusive job that overlapped": _overlaps(),
        **workload.check(expected),
        **options.check(),
    }


def _overlaps():
    """The leases show what the database allowed. These files show what really ran."""
    runs = [path.read_text().split() for path in jobs.DIRECTORY.glob("exclusive-*")]
    spans = sorted((float(moments[0]), float(moments[-1])) for moments in runs if moments)
    return sum(began < ended for (_, ended), (began, _) in pairwise(spans))


def do_each_harm(loaded, enqueued):
    """Do each kind of harm, in a transaction that rolls back. Return whether its check noticed."""
    label, before = min(enqueued["committed"]), check(loaded, enqueued)
    effects = Effect.objects.filter(label=label)
    harms = {
        "committed jobs that were lost": lambda: sql(
            "DELETE FROM leasejobs_job WHERE id = %s", [effects.get().job_id]
        ),
        "effects that were lost": effects.delete,
        "effects that happened twice": lambda: Effect.objects.create(label=label),
        "occurrences that fired twice": lambda: sql("INSERT INTO fired (TABLE fired LIMIT 1)"),
        "innocent dead letters": lambda: kill(chaos.credit.enqueue("innocent")),
        "moments over the limit": _pass_the_limit,
        "runs of an exclusive job that overlapped": lambda: (
            jobs.DIRECTORY / "exclusive-for-ever"
        ).write_text("0 inf"),
    }
    noticed = {}
    for problem, harm in harms.items():
        with transaction.atomic():
            harm()
            noticed[problem] = check(loaded, enqueued)[problem] > before[problem]
            transaction.set_rollback(True)
    return noticed


def _pass_the_limit():
    for _ in range(chaos.MAX_RUNNING + 1):
        lease = """UPDATE leasejobs_job SET state = 'leased', leased_until = now(), token = 1,
            leased_by = 'nobody' WHERE id = %s"""
        sql(lease, [chaos.limited_credit.enqueue("too many").id])
