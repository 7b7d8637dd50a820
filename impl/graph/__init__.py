"""Tensors that depend on variables, deferred expressions, their executor and their gradients.

``with switch.case(...)`` cannot skip its body, and ``minimize`` may be given a loss in place of a
function. Both need expressions that run later. This package exists for those two, and is not a
general framework.
"""
