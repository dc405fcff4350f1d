"""Posts from HTML forms, and from scripts in web pages."""
