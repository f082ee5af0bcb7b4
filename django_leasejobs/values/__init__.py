"""Plain values that need no database: payloads, durations, text and states."""
