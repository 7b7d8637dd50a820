"""Branches and loops on arrays, which all of the dialects share."""
