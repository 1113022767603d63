"""The two-finger hand as a tool."""
