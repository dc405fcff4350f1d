-- The wording, answer, page and IP address of a consent, encrypted; see ledger/people/consent_log.py.
alter table consent_log add proof bytea;

-- Finds the consents of a submission that is erased, or discarded as spam.
create index consent_submission on consent_log (submission_id) where submission_id is not null;
