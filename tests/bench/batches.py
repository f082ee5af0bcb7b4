"""A batch of a million members: its memory, its drain rate, and what watching it costs."""

import time

from tests.bench.harness import median_seconds, peak_megabytes, run


def main(bench):
    bench.run_parts(create, drain, many, kept)


def fill(count):
    from django_leasejobs import batch
    from tests.testapp.jobs import basics, fanout

    with batch(on_success=fanout.succeeded.bind()) as members:
        members.add_many(basics.noop, ({"n": n} for n in range(count)))
    return members.id


def create(bench):
    from django_leasejobs import batches
    from django_leasejobs.store.batches import anything_due

    bench.reset()
    size = bench.scaled(1_000_000)
    without = median_seconds(anything_due, 51)
    fill(bench.scaled(20_000))
    bench.reset()
    before, began = peak_megabytes(), time.perf_counter()
    batch_id = fill(size)
    rate = size / (time.perf_counter() - began)
    bench.report(f"creating a batch of {size:,} members", rate, unit="/s")
    growth = peak_megabytes() - before
    bench.report("peak memory, beyond that for a fiftieth of them", growth, "flat", unit="MB")
    bench.report("the probe, with no open batch", without * 1000, unit="ms")
    bench.report("the probe, with that batch", median_seconds(anything_due, 51) * 1000, unit="ms")
    counting = median_seconds(lambda: batches.counts([batch_id]), 3)
    bench.report("counting its members", counting * 1000, unit="ms")


def drain(bench):
    from django_leasejobs.models import Job
    from tests.testapp.jobs import basics, fanout

    size = bench.scaled(1_000_000)
    noops = Job.objects.filter(name=basics.noop.name)

    def rate(*, in_batch):
        bench.reset()
        if in_batch:
            fill(size)
        else:
            basics.noop.enqueue_many({"n": n} for n in range(size))
        bench.vacuum()
        per_second = bench.drain_rate(noops)
        if in_batch:
            assert Job.objects.get(name=fanout.succeeded.name).result["done"] == size
        return per_second

    # In this order, a machine that slows down or speeds up favours neither.
    rates = [rate(in_batch=in_batch) for in_batch in (False, True, True, False)]
    plain, members = (rates[0] + rates[3]) / 2, (rates[1] + rates[2]) / 2
    bench.report(f"draining {size:,} plain jobs", plain, unit="/s")
    bench.report(f"draining {size:,} members", members, unit="/s")
    bench.report("members against plain jobs", 100 * members / plain, "at least 80", unit="%")


def many(bench):
    from django.db import transaction

    from django_leasejobs import batches
    from django_leasejobs.store.batches import anything_due

    bench.reset()
    count = bench.scaled(1000)
    with transaction.atomic():
        for _ in range(count):
            fill(1)
    probe = median_seconds(anything_due)
    bench.report(f"the probe, with {count:,} open batches", probe * 1000, unit="ms")
    bench.sql("UPDATE leasejobs_job SET state = 'done', finished_at = now()")
    began = time.perf_counter()
    while batches.settle():
        pass
    bench.report(
        "ending them, with a callback each", count / (time.perf_counter() - began), unit="/s"
    )


def kept(bench):
    from django_leasejobs import batches
    from django_leasejobs.store.prune import prune_jobs

    bench.reset()
    size, bookmarks, rounds = bench.scaled(1_000_000), {}, []
    batch_id = fill(size)
    bench.sql("""UPDATE leasejobs_job SET state = 'done', result = '1',
                 finished_at = now() - interval '1 day' + id / 500 * interval '1 ms'""")
    batches.settle()
    bench.vacuum()
    while not rounds or bookmarks["done"].has_more:
        began = time.perf_counter()
        assert prune_jobs(0, 2000, None, bookmarks) == 0
        rounds.append(time.perf_counter() - began)
    bench.report(f"pruning past {size:,} kept members, once", sum(rounds), unit="s")
    bench.report("its longest round", max(rounds) * 1000, unit="ms")
    later = median_seconds(lambda: prune_jobs(0, 2000, None, bookmarks))
    bench.report("a round behind them", later * 1000, unit="ms")
    counts, began = batches.counts([batch_id])[batch_id], time.perf_counter()
    before = peak_megabytes()
    assert sum(counts.results()) == size
    bench.report("reading their results", size / (time.perf_counter() - began), unit="/s")
    bench.report("peak memory, beyond that before", peak_megabytes() - before, "flat", unit="MB")


if __name__ == "__main__":
    run(main)
