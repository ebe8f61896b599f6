"""Conversion of pandas and polars frames to validated arrays on a time grid, and of results back to frames."""
