import dataclasses
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.ledger.db.encryption import Keys
from forebay.model.errors import LedgerFault
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Post, Upload
from forebay.spool.format import PIECE_BYTES, Piece, seal, unseal

KEYS, STRANGER = Keys(b"k" * 64), Keys(b"s" * 64)


def through_the_broker(entry, keys=(STRANGER, KEYS)):
    pieces = [Piece.from_message(each.to_message()) for each in seal(KEYS, Post(new_id(), entry))]
    assert all(len(each.content) <= PIECE_BYTES for each in pieces)
    return unseal(keys, b"".join(each.content for each in pieces)).entry


# Every field is drawn from its annotation, so one that is added later is covered too.
@given(st.builds(Entry, **{each.name: ... for each in dataclasses.fields(Entry)} | {"delay_s": st.floats(0, 1e6)}))
def test_every_field_of_an_entry_survives(entry):
    assert through_the_broker(entry) == entry


def test_a_large_file_and_a_key_that_is_not_valid_text():
    upload = Upload(new_id(), "a\nb", "text/plain", os.urandom(3 * PIECE_BYTES))
    entry = Entry("contact", b"{}", None, ("hook",), Lane.LIVE, key="\udce9", uploads=(upload,))
    assert through_the_broker(entry) == entry
    with pytest.raises(LedgerFault, match="no secret_key"):
        through_the_broker(entry, [STRANGER])


def test_a_newer_versions_field_is_not_dropped():
    newer = dataclasses.make_dataclass("Newer", [("colour", str, "red")], bases=(Entry,))
    with pytest.raises(LedgerFault, match="another version"):
        through_the_broker(newer("contact", b"{}", None, (), Lane.LIVE, colour="blue"))


@given(st.binary(), st.sampled_from([b"", b"forebay spool 1\n"]))
def test_any_message_is_a_piece(rest, start):
    piece = Piece.from_message(start + rest)
    assert 0 <= piece.position < piece.pieces
