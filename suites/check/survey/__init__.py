"""The check of other people's optimizers and schedulers, from whichever libraries are installed."""
