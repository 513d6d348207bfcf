"""3D scans: reading, locating, normalising and describing faces."""
