"""The rectangle metric, cross-validation and the speed benchmark."""
