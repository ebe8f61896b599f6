"""Declarations of the arguments and options that several commands share, and parsers for their values."""
