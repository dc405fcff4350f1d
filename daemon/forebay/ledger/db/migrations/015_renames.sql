-- Idempotency keys are hashed with their form's name, and a hash cannot be made anew. So a renamed form goes on
-- hashing with its first name.
create table form_key_name (
    form text primary key,
    key_name text not null
);
