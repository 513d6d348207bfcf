"""From vectors to names: spaces, scores, thresholds and classifiers."""
