"""Choosing an object by words, with an image-text model."""
