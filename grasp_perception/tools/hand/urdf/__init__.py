"""Two-finger hands from URDF files: reading them, measuring them and drawing the result."""
