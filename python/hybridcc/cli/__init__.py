"""The hybridcc command: argument parsing and printing."""
