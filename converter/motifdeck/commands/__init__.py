"""The subcommands. Each file's `run` is the command of the file's name, and its `EXAMPLES` end its help."""
