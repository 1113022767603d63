"""The pick benchmark."""
