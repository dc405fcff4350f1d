"""Network code that connectors share: HTTP, SMTP, authentication and batching."""
