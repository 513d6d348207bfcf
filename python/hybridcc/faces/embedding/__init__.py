"""From an aligned face to a vector, and the training of the cascade that does it."""
