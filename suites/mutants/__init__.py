"""Mutation testing: does conformance notice a one-line change to `impl`?"""
