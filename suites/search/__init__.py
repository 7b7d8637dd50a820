"""The random search: seeded programs, run on `impl` and on the live framework."""
