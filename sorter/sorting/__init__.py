"""From scores to flap moves: the confidence gate and the planner. No I/O, no clock."""
