"""Solvers, filters and bases: arrays in, arrays out."""
