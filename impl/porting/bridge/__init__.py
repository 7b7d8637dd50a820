"""`impl`'s optimizers in a real torch loop. No other part of `impl` imports torch."""
