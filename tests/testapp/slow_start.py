"""Holds up each process that imports it through IMPORTS, once the gate "start slowly" is open."""

from tests.support.events import emit, gate, is_open

if is_open("start slowly"):
    emit("starting")
    gate("go on")
