"""Branches and loops, once, for the dialects to name."""
