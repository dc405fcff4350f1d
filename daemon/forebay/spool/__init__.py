"""The spool keeps posts in RabbitMQ while PostgreSQL is unavailable, and stores them afterwards."""
