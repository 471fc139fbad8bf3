"""What `--arch` can name."""
