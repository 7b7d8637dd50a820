"""The check of a control-flow op, which the user gives as a function on NumPy arrays."""
