"""From faces to names: feature extractors, scores, thresholds and classifiers."""
