"""Detectors turn a view into scored rectangles."""
