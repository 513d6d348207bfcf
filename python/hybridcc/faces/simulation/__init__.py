"""Endless labelled scans: heads, what people wear and do, and the sensors that see them."""
