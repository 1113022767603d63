"""A work cell: a whole robot from its URDF, at a tote or a shelf, under a camera."""
