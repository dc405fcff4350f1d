"""Moves the rows that an application commits to its outbox into the ledger.

A row is stored under an idempotency key, and deleted only then. So a crash between the two doubles nothing, nor
do two instances that take the same row. No lock is held meanwhile, which a frozen instance would never give up.
"""
