"""The mathematics of the optimizers, written once, with one file for each family.

In the equations, w is the parameter, g is its gradient, and t is the step, counted from 1.
`impl.engine.Rule` says how a rule is written.

`help()` and the report show the docstrings of a rule's module and function as an op's equation.
Indent each formula, and keep it under about 48 characters so that it fits on a phone. Follow the
last formula with prose if no prose but the first line precedes it, or Python strips its indent.
"""
