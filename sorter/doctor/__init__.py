"""Checks of an installation that move nothing."""
