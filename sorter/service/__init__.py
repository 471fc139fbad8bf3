"""Running as a systemd service, and installing it."""
