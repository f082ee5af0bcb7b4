"""Debounced edits and expiring jobs, enqueued between the faults, and what must be true of them."""

import random

from django.db import transaction
from django.db.models import F

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter, Job
from tests.store.helpers import sql
from tests.testapp.jobs import chaos, options

DOCUMENTS = 5
# The database itself notes each start of a debounced job while another with its key has started.
SET_UP = f"""
    CREATE TABLE edited AS
        SELECT document, 0 AS version FROM generate_series(1, {DOCUMENTS}) AS document;
    CREATE TABLE indexed (document integer, version integer, at timestamptz);
    CREATE TABLE consumed (job_id bigint);
    CREATE TABLE overlap (job_id bigint);
    CREATE FUNCTION note_overlap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO overlap SELECT NEW.id FROM leasejobs_job
        WHERE state = 'leased' AND name = NEW.name AND key = NEW.key AND id <> NEW.id
          AND unstarted_token IS NULL;
        RETURN NULL;
    END $$;
    CREATE TRIGGER overlap AFTER UPDATE ON leasejobs_job FOR EACH ROW
    WHEN (NEW.debounce_count > 0 AND OLD.unstarted_token > 0 AND NEW.unstarted_token IS NULL)
    EXECUTE FUNCTION note_overlap()"""
_chance = random.Random(0)


def load():
    sql(SET_UP)
    actions.pause("paused")


def add_some():
    """Edit documents, in transactions of which some roll back, and add jobs that expire soon."""
    for _ in range(2 * DOCUMENTS):
        document = _chance.randint(1, DOCUMENTS)
        with transaction.atomic():
            edit = "UPDATE edited SET version = version + 1 WHERE document = %s RETURNING version"
            options.index_version.enqueue(document, sql(edit, [document])[0][0])
            transaction.set_rollback(_chance.random() < 0.2)
    for seconds in (0.01, 0.3, 3):
        options.perishable.using(expires=seconds).enqueue()
    options.perishable.using(expires=1, queue="paused").enqueue()


def check():
    def count(query):
        return sql(f"SELECT count(*) FROM ({query}) AS found")[0][0]

    perishable = Job.objects.filter(name=options.perishable.name)
    done = perishable.filter(state="done")
    consumed = sorted(job_id for (job_id,) in sql("SELECT job_id FROM consumed"))
    deaths = DeadLetter.objects.filter(name=chaos.poison.name).values_list("job_id", flat=True)
    mourned = Job.objects.filter(name=options.mourn.name).values_list("args", flat=True)
    return {
        "last edits that were lost": count("""
            SELECT FROM edited WHERE version <> coalesce((
                SELECT version FROM indexed WHERE document = edited.document
                ORDER BY at DESC LIMIT 1), 0)"""),
        "edits that were indexed twice or out of order": count("""
            SELECT FROM (
                SELECT version <= lag(version) OVER (PARTITION BY document ORDER BY at) AS wrong
                FROM indexed) AS runs WHERE wrong"""),
        "debounced runs that overlapped": count("SELECT FROM overlap"),
        "jobs that ran after they expired": done.filter(started_at__gt=F("expires_at")).count(),
        "jobs that expired early": perishable.filter(
            state="cancelled", finished_at__lt=F("expires_at")
        ).count(),
        "expiring jobs whose effects do not match their state": int(
            consumed != sorted(done.values_list("id", flat=True))
        ),
        "deaths without exactly one on_dead job": int(
            sorted(deaths) != sorted(i for (i,) in mourned)
        ),
    }
