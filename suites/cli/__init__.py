"""The ``samestep`` command."""
