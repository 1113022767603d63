"""Training the suction model in simulation."""
