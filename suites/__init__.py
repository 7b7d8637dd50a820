"""Conformance, benchmarks and the command: the only code that sees both `impl` and `reference`."""
