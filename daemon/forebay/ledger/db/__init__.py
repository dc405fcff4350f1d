"""Access to PostgreSQL: connections, group commit, migrations and encryption."""
