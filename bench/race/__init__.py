"""Accuracy against fit time, for hybridcc and its peers."""
