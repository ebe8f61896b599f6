"""The custom model: one regression for each step, on terms that the user chooses."""
