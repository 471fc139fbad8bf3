"""From a bare machine to a config: meters, proposed lanes, timing trials, and the teaching set."""
