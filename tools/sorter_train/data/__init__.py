"""Labelled pictures: found, read once, grouped and split."""
