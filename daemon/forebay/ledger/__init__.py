"""The truth about every submission and delivery: all SQL, migrations and encryption."""

from forebay.ledger.handle import Ledger, open_ledger, set_up, unopened_ledger

__all__ = ["Ledger", "open_ledger", "set_up", "unopened_ledger"]
