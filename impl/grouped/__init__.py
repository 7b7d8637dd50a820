"""What torch's and Paddle's optimizers share: parameters in groups, each with its own counters."""
