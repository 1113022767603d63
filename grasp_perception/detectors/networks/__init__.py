"""The dense ResNet detector, and the grid networks of the thesis."""
