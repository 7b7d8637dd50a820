"""The mathematics of the optimizers, once: one file for each family.

In the equations w is the parameter, g its gradient and t the step, counted from 1.
`impl.engine.Rule` says how a rule is written.
"""
