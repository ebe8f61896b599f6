"""Sample paths, and totals over periods and series."""
