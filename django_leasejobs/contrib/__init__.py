"""Middleware for Django's own context, and for that of other packages."""
