"""What the optimizers of all dialects share: one state, one plan, and the bases that use them."""
