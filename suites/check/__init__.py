"""Judges a user's own optimizer or scheduler, with `impl` in float64 as the oracle."""
