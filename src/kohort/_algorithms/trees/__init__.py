"""Hierarchical clustering: building trees, cutting them, and placing new rows in them."""
