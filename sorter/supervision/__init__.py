"""Faults, and what a running machine does about them and about its operator's orders."""
