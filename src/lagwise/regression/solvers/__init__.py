"""Solvers that only the regression toolbox uses."""
