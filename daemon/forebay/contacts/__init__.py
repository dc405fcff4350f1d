"""People: identifying them, their consent, erasing them, and which of their CRM values may be overwritten."""
