"""Clustering the pixels of an image, each with the help of its neighbours."""
