"""From the caller's table to the rows that a network trains on."""
