"""Validation of covariate archives."""

import pytest
from synthetic import make_promoted_sales

from lagwise.data.archive import read_archive
from lagwise.data.history import read_panel
from lagwise.data.roles import ColumnRoles
from lagwise.exceptions import DataError

HISTORY = make_promoted_sales(2, 20)
ARCHIVE = HISTORY.drop(columns="y").assign(cutoff=HISTORY["ds"].min())
# The archive, and the error's value.
INVALID_ARCHIVES = {
    "no rows": (ARCHIVE.iloc[:0], None),
    "no known column": (ARCHIVE.drop(columns="promo"), None),
    "no cutoff column": (ARCHIVE.drop(columns="cutoff"), "cutoff"),
    "numeric cutoffs": (ARCHIVE.assign(cutoff=3), "cutoff"),
    "null id": (ARCHIVE.assign(unique_id=None), "unique_id"),
    "unparsable value": (ARCHIVE.assign(promo="maybe"), "maybe"),
}


@pytest.mark.parametrize(("archive", "value"), INVALID_ARCHIVES.values(), ids=INVALID_ARCHIVES)
def test_read_archive_rejects_invalid_table(archive, value):
    panel = read_panel(HISTORY, roles=ColumnRoles(known=("promo",)))
    with pytest.raises(DataError) as error:
        read_archive(archive, panel, ("promo",))
    assert (error.value.parameter, error.value.value) == ("archive", value)
