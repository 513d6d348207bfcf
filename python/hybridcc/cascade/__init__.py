"""Cascade-correlation: the config, the growth loop, its candidates and trainers, and the network."""
