"""Stored results in; tables, plots and one HTML page out. It runs no kernel and no framework."""
