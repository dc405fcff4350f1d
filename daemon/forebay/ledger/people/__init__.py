"""What is stored about each person: identities, CRM state, consent and erasure."""
