"""The jobs of a chaos run, and what must be true of the database afterwards."""

from collections import Counter
from contextlib import suppress

from django.db.models import Count

from django_leasejobs import actions, batch
from django_leasejobs.models import Batch, DeadLetter, Failure, Job
from tests.store.helpers import sql
from tests.support.waiting import wait_for
from tests.testapp.celery_chaos import fragile
from tests.testapp.jobs import chaos
from tests.testapp.models import Effect

# The database itself notes each moment at which a limit is passed.
WATCH_THE_LIMIT = f"""
    CREATE TABLE overshoot (job_id bigint);
    CREATE FUNCTION note_overshoot() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO overshoot SELECT NEW.id FROM leasejobs_job
        WHERE state = 'leased' AND limit_key = NEW.limit_key
        HAVING count(*) > {chaos.MAX_RUNNING};
        RETURN NULL;
    END $$;
    CREATE TRIGGER overshoot AFTER UPDATE ON leasejobs_job FOR EACH ROW
    WHEN (NEW.name = '{chaos.limited_credit.name}'
          AND NEW.state = 'leased' AND OLD.state <> 'leased')
    EXECUTE FUNCTION note_overshoot()"""
# And each lease of a job while an earlier one of its line is not done.
WATCH_THE_LINES = """
    CREATE TABLE overtaking (job_id bigint);
    CREATE INDEX ON leasejobs_job (line, id) WHERE line IS NOT NULL;
    CREATE FUNCTION note_overtaking() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO overtaking SELECT NEW.id FROM leasejobs_job
        WHERE line = NEW.line AND id < NEW.id AND state <> 'done' LIMIT 1;
        RETURN NULL;
    END $$;
    CREATE TRIGGER overtaking AFTER UPDATE ON leasejobs_job FOR EACH ROW
    WHEN (NEW.line IS NOT NULL AND NEW.state = 'leased' AND OLD.state <> 'leased')
    EXECUTE FUNCTION note_overtaking()"""
REFUSE_SOME_OUTCOMES = f"""
    ALTER TABLE leasejobs_job ADD CONSTRAINT unwelcome
    CHECK (state <> 'done' OR name <> '{chaos.unwelcome.name}')"""
GUILTY = (chaos.poison.name, chaos.unwelcome.name, fragile.name)


def load(count):
    """Enqueue everything for tomorrow. Return the label of each effect that must happen."""
    sql(WATCH_THE_LIMIT)
    sql(WATCH_THE_LINES)
    sql(REFUSE_SOME_OUTCOMES)
    labels = []

    def calls(kind, number, seconds):
        for _ in range(number):
            labels.append(f"{kind} {len(labels)}")
            yield {"label": labels[-1], "seconds": seconds}

    def for_accounts(kind, number):
        for place, call in enumerate(calls(kind, number, 0.02)):
            yield call | {"account": place % 10}

    def later(handler):
        return handler.using(delay=86400)

    for part in range(count // 1000):
        callbacks = {f"on_{kind}": f"{kind} {part}" for kind in ("finish", "success")}
        labels += callbacks.values()
        with batch(**{on: chaos.credit.bind(label) for on, label in callbacks.items()}) as members:
            members.add_many(later(chaos.credit), calls("member", 500, 0.01))
            members.add_many(later(chaos.limited_credit), calls("limited", 20, 0.02))
        later(chaos.credit).enqueue_many(calls("long", part % 2, 3))
        later(chaos.credit).enqueue_many(calls("plain", 500, 0.01))
        later(chaos.credit_once).enqueue_many(calls("once", 20, 0.05))
        later(chaos.ordered_credit).enqueue_many(for_accounts("ordered", 40))
        later(chaos.fair_credit).enqueue_many(for_accounts("fair", 40))
        later(chaos.poison).enqueue("poison")
        later(chaos.unwelcome).enqueue()
    return labels


def release(share):
    # The last job that `load` enqueued. Those that are added between the faults come after it.
    last = "SELECT max(id) * %s FROM leasejobs_job WHERE name = %s"
    ids = sql(last, [share, chaos.unwelcome.name])
    actions.run_now(Job.objects.filter(pk__lte=int(ids[0][0]), token=0))


def _unfinished():
    return sql("""SELECT (SELECT count(*) FROM leasejobs_job WHERE finished_at IS NULL)
                       + (SELECT count(*) * 3 FROM leasejobs_batch WHERE closed_at IS NULL)""")[0][
        0
    ]


def wait_for_the_end():
    """Wait for as long as jobs keep ending. What is left after that is stuck."""
    with suppress(AssertionError):
        while left := _unfinished():
            wait_for(lambda left=left: _unfinished() < left, 60)


def losses():
    lost = Failure.objects.exclude(kind__in=("raised", "refused"))
    return dict(lost.values_list("kind").annotate(Count("id")))


def hardest_hit():
    """The history of the innocent job that came nearest to a dead letter, or became one."""
    job = Job.objects.exclude(name__in=GUILTY).order_by("-failures", "-attempts").first()
    lines = [f"the hardest hit: {job} {job.kwargs}, with {job.failures} counted failures"]
    for failure in job.history.order_by("token"):
        seconds = (failure.failed_at - failure.started_at).total_seconds()
        lines.append(f"  {failure.kind} after {seconds:.1f} s: {failure.error[:100]!r}")
    return "\n".join(lines)


def _effects_out_of_order():
    return sql(f"""
        SELECT count(*) FROM (
            SELECT job_id < lag(job_id) OVER (PARTITION BY line ORDER BY effect.id) AS overtaken
            FROM {Effect._meta.db_table} AS effect JOIN leasejobs_job AS job ON job.id = job_id
            WHERE line IS NOT NULL) AS effects
        WHERE overtaken""")[0][0]


def check(labels):
    effects = Counter(Effect.objects.values_list("label", flat=True))
    letters = DeadLetter.objects.all()
    poison = Job.objects.filter(name=chaos.poison.name)
    return {
        "effects that were lost": len(set(labels) - effects.keys()),
        "effects that happened twice": sum(count > 1 for count in effects.values()),
        "effects of jobs that failed": len(effects.keys() - set(labels)),
        "jobs that are stuck": Job.objects.filter(finished_at=None).count(),
        "innocent dead letters": letters.exclude(name__in=GUILTY).count(),
        "poison without one dead letter": poison.annotate(n=Count("dead_letters"))
        .exclude(n=1)
        .count(),
        "refused jobs whose letter does not say why": Job.objects.filter(name=chaos.unwelcome.name)
        .exclude(dead_letters__error__contains='constraint "unwelcome"')
        .count(),
        "batches that did not succeed": Batch.objects.filter(succeeded_at=None).count(),
        "jobs that overtook in a line": sql("SELECT count(*) FROM overtaking")[0][0],
        "effects out of order": _effects_out_of_order(),
        "moments over the limit": sql("SELECT count(*) FROM overshoot")[0][0],
    }
