"""Backtests, error metrics and baselines."""
