"""The dense ResNet detector."""
