"""From planned moves to pulses."""
