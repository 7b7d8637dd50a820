"""One module for each framework. An adapter calls the framework, and computes nothing itself.

Each has ``VERSION``, ``configure(threads)``, and two tables by driver: ``STEPPERS`` for cases and
``CONTENDERS`` for benchmarks. Importing one imports its framework, so only a worker does.
"""
