"""The preprocessing stage: it finds events and sharp calendar effects, and removes them from the target."""
