"""Ray-cast table scenes with grasp labels."""
