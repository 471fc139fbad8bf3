"""From frames to sightings: finding, following and measuring items. No I/O, no clock."""
