"""Measures this checkout and the last release, and writes docs/results.md. Run `make results`.

`latest.json` holds the figures on that page, and `release.json` those of the last release. To make
a release, commit the code, measure every part in full, and copy the first file over the second.
"""
