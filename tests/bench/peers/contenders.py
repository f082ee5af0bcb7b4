"""`install`, `load N`, `trickle N` or `work`, for the contender that $PEER names."""

import asyncio
import json
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from urllib.parse import urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .marks import mark

PEER, WIDTH, DATABASE = (os.environ[name] for name in ("PEER", "WIDTH", "LEASEJOBS_TEST_POSTGRES"))
# If it is set, each job awaits a second, and this many do so at once.
IN_FLIGHT = int(os.environ.get("IN_FLIGHT", "0"))
# If it is set, each job is a workflow of this many recorded steps.
STEPS = int(os.environ.get("STEPS", "0"))


class InDjango:
    def __init__(self):
        import django
        from django.core.management import call_command

        os.environ["DJANGO_SETTINGS_MODULE"] = "tests.bench.peers.settings"
        django.setup()
        from . import jobs

        self._call = call_command
        self._handler = jobs.workflow if STEPS else jobs.awaiting if IN_FLIGHT else jobs.measured

    def install(self):
        self._call("migrate", verbosity=0)

    def enqueue(self, sent, count):
        from django.db import transaction

        if count == 1:
            self._handler.enqueue(sent=sent)
        elif PEER == "leasejobs":
            self._handler.enqueue_many([{"sent": sent}] * count)
        else:
            with transaction.atomic():
                for _ in range(count):
                    self._handler.enqueue(sent=sent)

    def work(self):
        slots = [f"--async-concurrency={IN_FLIGHT}"] if IN_FLIGHT else []
        self._call(
            "ox_worker" if PEER == "ox" else "runjobs", "--concurrency", WIDTH, "-v0", *slots
        )


class CeleryTasks(InDjango):
    """One task, on Redis with Celery's worker or on PostgreSQL with ours."""

    def install(self):
        if PEER == "celery":
            self._handler.app.control.purge()
        else:
            super().install()

    def enqueue(self, sent, count):
        from django.db import transaction

        with transaction.atomic():
            for _ in range(count):
                self._handler.delay(sent=sent)

    def work(self):
        if PEER == "celery":
            flags = [f"--concurrency={WIDTH}", "--loglevel=error"]
            self._handler.app.worker_main(["--quiet", "worker", *flags])
        else:
            super().work()


class Pgqueuer:
    def __init__(self):
        import asyncpg
        import uvloop
        from pgqueuer.db import AsyncpgDriver
        from pgqueuer.queries import Queries

        async def connect():
            address = conninfo_to_dict(DATABASE)
            return AsyncpgDriver(await asyncpg.connect(database=address.pop("dbname"), **address))

        self._run = uvloop.new_event_loop().run_until_complete
        self._driver = self._run(connect())
        self._queries = Queries(self._driver)

    def install(self):
        self._run(self._queries.install())

    def enqueue(self, sent, count):
        self._run(self._queries.enqueue(["measured"] * count, [b"%f" % sent] * count, [0] * count))

    def work(self):
        from pgqueuer import PgQueuer

        async def measured(job):
            if IN_FLIGHT:
                await asyncio.sleep(1)
            mark(float(job.payload))

        async def serve():
            queuer = PgQueuer(self._driver)
            queuer.entrypoint("measured")(measured)
            limit = {"max_concurrent_tasks": IN_FLIGHT} if IN_FLIGHT else {}
            await queuer.run(batch_size=int(WIDTH), **limit)

        self._run(serve())


class Absurd:
    """Each client has one thread, which is faster than one client with several."""

    def _client(self):
        from absurd_sdk import Absurd

        client = Absurd(DATABASE)

        @client.register_task("workflow")
        def workflow(sent, context):
            for number in range(STEPS):
                context.step("echo", lambda n=number: n)
            mark(sent)

        return client

    def install(self):
        """The SDK has no schema. The Django package carries it."""
        schema = next(file for file in metadata.files("django-absurd") if file.suffix == ".sql")
        with psycopg.connect(DATABASE) as connection:
            connection.execute("DROP SCHEMA IF EXISTS absurd CASCADE")
            connection.execute(schema.read_text())
        self._client().create_queue()

    def enqueue(self, sent, count):
        client = self._client()
        for _ in range(count):
            client.spawn("workflow", sent)

    def work(self):
        with ThreadPoolExecutor(int(WIDTH)) as threads:
            for _ in range(int(WIDTH)):
                threads.submit(self._client().start_worker, batch_size=50, poll_interval=0.01)


class Dbos:
    def __init__(self):
        address = conninfo_to_dict(DATABASE)
        self._url = f"postgresql:///{address.pop('dbname')}?{urlencode(address)}"

    def _launch(self):
        from dbos import DBOS

        echo = DBOS.step(name="echo")(lambda number: number)

        @DBOS.workflow(name="workflow")
        def workflow(sent):
            for number in range(STEPS):
                echo(number)
            mark(sent)

        quiet = {"log_level": "ERROR", "enable_otlp": False, "application_version": "one"}
        DBOS(config={"name": "peers", "system_database_url": self._url} | quiet)
        DBOS.launch()
        return DBOS

    def install(self):
        with psycopg.connect(DATABASE) as connection:
            connection.execute("DROP SCHEMA IF EXISTS dbos CASCADE")
        engine = self._launch()
        engine.register_queue("default", worker_concurrency=int(WIDTH), polling_interval_sec=0.02)
        engine.destroy()

    def enqueue(self, sent, count):
        from dbos import DBOSClient

        client = DBOSClient(system_database_url=self._url)
        options = {"workflow_name": "workflow", "queue_name": "default", "app_version": "one"}
        for _ in range(count):
            client.enqueue(options, sent)
        client.destroy()

    def work(self):
        self._launch()
        signal.pause()


class Ceiling:
    """No queue at all: one connection that leases 500 rows and marks them done, over and over."""

    def __init__(self):
        self._run = psycopg.connect(DATABASE, autocommit=True, prepare_threshold=None).execute

    def install(self):
        self._run("""
            CREATE TABLE bare (
                id bigserial PRIMARY KEY, name text DEFAULT 'mark', queue text DEFAULT 'default',
                state text DEFAULT 'ready', priority smallint DEFAULT 0, token int DEFAULT 0,
                kwargs jsonb DEFAULT '{"sent": 0}', run_at timestamptz DEFAULT now(), key text,
                leased_by text, leased_until timestamptz, finished_at timestamptz);
            CREATE INDEX ON bare (queue, priority DESC, run_at, id) WHERE state = 'ready';
            CREATE INDEX ON bare (id) WHERE state = 'leased';
            CREATE INDEX ON bare (name, finished_at) WHERE state = 'done';
            CREATE UNIQUE INDEX ON bare (name, key) WHERE key IS NOT NULL""")

    def enqueue(self, sent, count):
        self._run("INSERT INTO bare SELECT FROM generate_series(1, %s)", [count])

    def work(self):
        lease = """
            WITH first AS MATERIALIZED (
                SELECT id AS wanted FROM bare WHERE queue = 'default' AND state = 'ready'
                ORDER BY priority DESC, run_at, id LIMIT 500 FOR UPDATE SKIP LOCKED)
            UPDATE bare SET state = 'leased', token = token + 1, leased_by = 'one',
                leased_until = now() + interval '30 seconds'
            FROM first WHERE id = wanted RETURNING id, token, name, kwargs::text"""
        finish = """
            UPDATE bare SET state = 'done', leased_until = NULL, finished_at = now()
            FROM jsonb_to_recordset(%s::jsonb) AS ran (i bigint, t int)
            WHERE id = i AND token = t AND state = 'leased'"""
        while rows := self._run(lease).fetchall():
            for _ in rows:
                mark(0)
            self._run(finish, [json.dumps([{"i": row[0], "t": row[1]} for row in rows])])


def main(verb, count="0"):
    kinds = {"pgqueuer": Pgqueuer, "ceiling": Ceiling, "celery": CeleryTasks}
    kinds |= {"absurd": Absurd, "dbos": Dbos}
    contender = kinds.get(PEER.removeprefix("leasejobs-"), InDjango)()
    if verb == "load":
        for start in range(0, int(count), 5000):
            contender.enqueue(0, min(5000, int(count) - start))
    elif verb == "trickle":
        for _ in range(int(count)):
            contender.enqueue(time.time(), 1)
            time.sleep(random.uniform(0.1, 0.2))
    else:
        getattr(contender, verb)()


if __name__ == "__main__":
    main(*sys.argv[1:])
