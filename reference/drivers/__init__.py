"""How a case calls an op, for the ops that `impl` and the framework spell alike.

Each side hands in its own module and its own arrays, so both make the very same calls. No op's
mathematics is here.
"""
