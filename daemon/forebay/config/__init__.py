"""The configuration's tables, as typed classes that are validated when the file is loaded."""
