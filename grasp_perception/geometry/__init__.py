"""Transforms, poses, planes and point clouds, which know nothing of scenes."""
