"""One module for each command, or group of related commands. A command's docstring is its help text."""
