"""The child process whose threads run handlers. It never claims, renews or records."""
