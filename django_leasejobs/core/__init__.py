"""Handlers, their options and arguments, enqueuing, and the running job."""
