"""The `textcap` command: argument parsing and printing only."""
