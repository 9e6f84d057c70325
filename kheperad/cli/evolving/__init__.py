"""The subcommands of `khepera-evolve`."""
