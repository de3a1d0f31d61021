"""The `pmdc` command: one file for each subcommand, with slow imports inside its function."""
