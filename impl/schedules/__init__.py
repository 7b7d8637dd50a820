"""Learning-rate formulas that the dialects share. Each takes one step or an array of steps."""
