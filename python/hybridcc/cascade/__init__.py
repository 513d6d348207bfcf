"""Cascade-correlation: the config, the growth loop, candidates, trainers and the network."""
