"""A machine with people around it: it sorts or is calibrated, takes orders, and keeps records."""
