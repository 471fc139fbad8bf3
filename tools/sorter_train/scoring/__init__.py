"""How good a model file is."""
