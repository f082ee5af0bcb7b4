from .failures import DeadLetter, Failure
from .flow import Batch, Once, Start
from .jobs import Job, State
from .totals import Total
from .workers import Queue, Worker

__all__ = [
    "Batch",
    "DeadLetter",
    "Failure",
    "Job",
    "Once",
    "Queue",
    "Start",
    "State",
    "Total",
    "Worker",
]
