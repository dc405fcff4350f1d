-- Requests to an integration's owner travel through RabbitMQ. This table held only requests in progress.
drop table errand;
