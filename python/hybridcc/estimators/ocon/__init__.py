"""One class in one network."""
