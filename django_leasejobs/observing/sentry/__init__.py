"""Sentry, on sentry-sdk 2 and 3. `observer` imports the other modules once Sentry is set up."""
