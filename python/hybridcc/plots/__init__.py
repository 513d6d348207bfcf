"""Figures of models and of scaling, and the files that they go to."""
