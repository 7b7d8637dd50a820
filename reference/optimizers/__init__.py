"""The optimizer protocol, and one adapter for each framework's kind of optimizer.

An adapter makes its framework's calls, and computes nothing itself. It looks its framework up when
it is built, so importing this package imports none. `impl` spells its optimizers as the frameworks
do, so its adapters are subclasses that swap tensors for arrays: both sides make the same calls.
"""
