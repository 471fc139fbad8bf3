"""What sorting costs, beside other ways of doing it."""
