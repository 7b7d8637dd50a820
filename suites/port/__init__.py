"""Explains the difference between two frameworks' ops, and writes the code that removes it."""
