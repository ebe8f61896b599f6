"""Summaries, anomalies and decompositions of a history and its fit."""
