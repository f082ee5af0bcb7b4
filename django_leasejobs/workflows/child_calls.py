"""The calls that a gather was given. They are kept in a file once they are many."""

import hashlib
import pickle
from collections.abc import Iterable, Iterator
from itertools import groupby
from tempfile import SpooledTemporaryFile

from django_leasejobs.core.enqueue import enqueue_many, send_enqueued
from django_leasejobs.core.handlers import Bound, Handler, spec_of
from django_leasejobs.store import children, insert
from django_leasejobs.store.insert import JobData, JobSettings
from django_leasejobs.values import payloads

from .journal import Journal

_IN_MEMORY = 1024 * 1024
_PAGE = 1000


class ChildCalls:
    """It reads them all before any is stored, since a generator may call steps."""

    def __init__(self, journal: Journal, bounds: Iterable[Bound]) -> None:
        self._journal, self.count = journal, 0
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        # Each handler's name, with its aliases.
        self._names: dict[str, tuple[str, ...]] = {}
        if not isinstance(bounds, Iterable):
            journal.refuse(f"gather takes a list of handler.bind(...), not {bounds!r:.60}.")
        try:
            self.digest = self._read(bounds)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def _read(self, bounds: Iterable[Bound]) -> str:
        digest, page = hashlib.sha256(), []
        handler = settings = None
        for given in bounds:
            bound = self._checked(given)
            if bound.handler is not handler or settings is None:
                handler, settings = bound.handler, spec_of(bound.handler).settings
                self._names[settings.name] = settings.aliases
            digest.update(f"{bound.data.args}{payloads.unmarked(bound.data.kwargs)}".encode())
            page.append((settings, bound.data))
            self.count += 1
            if len(page) == _PAGE:
                pickle.dump(page, self._file)
                page.clear()
        pickle.dump(page, self._file)
        return digest.hexdigest()[:16]

    def _checked(self, given: object) -> Bound:
        bound = given.bind() if isinstance(given, Handler) else given
        if not isinstance(bound, Bound):
            self._journal.refuse(
                f"each of gather's children must be handler.bind(...), not {given!r:.60}."
            )
        if bound.data.line and bound.data.line == self._journal.job.claim.line:
            self._journal.refuse(
                f"its child {bound.handler.name} would wait behind it in their ordered_by line, "
                "and so never run. Give the child another value."
            )
        return bound

    def described(self) -> str:
        """What the gather's record keeps of them, as its `args`."""
        return payloads.encode([self.count, self.digest, sorted(self._names)])

    def are(self, described: str | None) -> bool:
        count, digest, names = payloads.decode(described or "[0,0,[]]")
        renamed = all({name, *former} & {*names} for name, former in self._names.items())
        return (count, digest) == (self.count, self.digest) and renamed

    def enqueue(self, batch_id: int) -> tuple[str, int]:
        """Make them a batch's members. Return its name, and how many keys other jobs held."""
        job_id, place, duplicates = self._journal.job.claim.id, 0, 0
        for (given, has_keys), calls in groupby(self._calls(), lambda c: (c[0], bool(c[1].key))):
            settings, rows = given._replace(batch_id=batch_id), (data for _, data in calls)
            if not has_keys:
                place += enqueue_many(settings, rows)[0]
                continue
            for data in rows:
                if (holder := self._enqueue_keyed(settings, data)) is not None:
                    children.share(job_id, batch_id, place, holder)
                    duplicates += 1
                place += 1
        return next(iter(self._names)), duplicates

    def _enqueue_keyed(self, settings: JobSettings, data: JobData) -> int | None:
        """Return the job that holds the key, if any does."""
        inserted = insert.insert(settings, data)
        if not isinstance(inserted, int):
            send_enqueued(settings, [inserted.id])
            return None
        if inserted == self._journal.job.claim.id:
            self._journal.refuse("a child has the job's own key, so the job would wait for itself.")
        return inserted

    def _calls(self) -> Iterator[tuple[JobSettings, JobData]]:
        self._file.seek(0)
        for _ in range(self.count // _PAGE + 1):
            yield from pickle.load(self._file)
