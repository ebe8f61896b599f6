"""Histories that are too large for memory, in partitions of whole series on polars or Spark."""
