"""Cascade-correlation: the network, the growth loop, its two rules and the estimators."""
