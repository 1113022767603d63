"""The 3D page and the HTTP service."""
