"""Holds the package to release 1: programs written for it work, and what it stored opens whole."""
