"""What all nodes share: messages, parameters, TF, start and exit."""
