"""The machine's description: its schema, and loading it from YAML."""
