"""The Numba backend.

A step becomes a `table` with one row for each tensor. One generic `driver` walks it, on as many
threads as help, and calls a small `kernel` for each span of contiguous elements. Only the kernel
depends on the rule, so a new rule compiles in a moment and has no loop of its own.
"""
