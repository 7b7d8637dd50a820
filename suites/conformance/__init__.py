"""Runs `impl` through the catalogue's cases, and compares it with the references."""
