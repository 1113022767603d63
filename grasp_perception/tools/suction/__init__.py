"""The suction cup as a tool."""
