"""The ledger is the PostgreSQL record of every submission and delivery. All SQL, migrations and encryption are here."""

from forebay.ledger.handle import Ledger, open_ledger, set_up, unopened_ledger

__all__ = ["Ledger", "open_ledger", "set_up", "unopened_ledger"]
