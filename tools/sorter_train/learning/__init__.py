"""From a split to a model file: the one loop and the one export."""
