"""Learning-rate formulas, once. Each takes one step or an array of steps."""
