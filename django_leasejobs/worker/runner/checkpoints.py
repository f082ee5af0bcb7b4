"""Checkpoints go to the database through the coordinator, and their handlers wait for that."""

from collections.abc import Callable
from concurrent.futures import Future

from django.db import DatabaseError

from django_leasejobs.store.claim import Claim, Lease
from django_leasejobs.worker import protocol


class Checkpoints:
    def __init__(self, send: Callable[[protocol.Message], None]) -> None:
        self._send = send
        self._answers: dict[Lease, Future[str | None]] = {}

    def store(self, claim: Claim, text: str) -> None:
        answer: Future[str | None] = Future()
        # A handler's own threads take turns, so that each waits for its own checkpoint.
        while (earlier := self._answers.setdefault(claim.lease, answer)) is not answer:
            earlier.result()
        self._send((protocol.CHECKPOINT, claim.lease, text))
        if refusal := answer.result():
            raise DatabaseError(refusal)

    def answer(self, lease: Lease, refusal: str | None) -> None:
        if answer := self._answers.pop(lease, None):
            answer.set_result(refusal)
