"""The configuration, the model and state protocols, and their in-memory implementations."""
