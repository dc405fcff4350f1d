import asyncio

import pytest

from forebay.ledger.db.group_commit import GroupCommit
from forebay.model.errors import LedgerFault, LedgerUnavailable


async def test_rows_that_gather_during_a_write_share_the_next():
    groups, release = [], asyncio.Event()

    async def write(rows):
        groups.append(rows)
        await release.wait()
        return [-row for row in rows]

    commit = GroupCommit(write)
    first = commit.submit(1)
    await asyncio.sleep(0)
    assert groups == [[1]], "an idle database adds no wait"
    others = [commit.submit(row) for row in (2, 3, 4)]
    release.set()

    assert await asyncio.gather(first, *others) == [-1, -2, -3, -4]
    assert groups == [[1], [2, 3, 4]]


async def test_a_crowd_is_split_evenly():
    sizes = []

    async def write(rows):
        sizes.append(len(rows))
        return rows

    await asyncio.gather(*map(GroupCommit(write).submit, range(128)))
    assert sizes == [64, 64]


async def test_a_bad_row_fails_alone():
    async def write(rows):
        if 13 in rows:
            raise LedgerFault("bad row")
        return rows

    results = await asyncio.gather(*map(GroupCommit(write).submit, range(40)), return_exceptions=True)
    assert isinstance(results.pop(13), LedgerFault)
    assert results == [row for row in range(40) if row != 13]


async def test_rows_outwait_a_short_absence_but_not_their_patience():
    absences = iter([True, False])

    async def write(rows):
        if next(absences, True):
            raise LedgerUnavailable("gone")
        return rows

    commit = GroupCommit(write, patience_s=1)
    assert await commit.submit("kept") == "kept"
    with pytest.raises(LedgerUnavailable):
        await commit.submit("turned away")
