"""Training tools: from pictures to a model file that the appliance runs."""
