"""The real frameworks: their adapters, the workers that run them, and the traces they recorded.

`worker` and all that it imports run under the framework's own interpreter. They need only NumPy
there, and keep to Python 3.7.
"""
