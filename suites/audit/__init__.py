"""Runs the probes of ``samestep check`` on the frameworks' own fast paths."""
