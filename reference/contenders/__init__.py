"""Each framework's side of the benchmarks, in its best documented set-up.

A module has ``CONTENDERS``: by driver, a function of a workload and a mode. A contender's call
returns only when its work is done.
"""
