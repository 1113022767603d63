"""Frame folders and the files in them."""
