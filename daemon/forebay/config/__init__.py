"""The sections of the configuration file, as typed classes that are validated when the file is loaded."""
