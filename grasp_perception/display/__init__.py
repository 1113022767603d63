"""Results for people and programs to read: pictures, tables and JSON."""
