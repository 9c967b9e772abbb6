"""What the page needs to offer a table's row for typing."""

from retentia.shared.data.tables.columns import NO_CATEGORY
from retentia.shared.models.records import ERASED, Version

_MOST_OFFERED = 200


def categories_of(version: Version | None) -> dict[str, list[str]]:
    """By column, without the stand-ins for an empty cell and for an erased category."""
    columns = (column for table in (version.description.tables if version else []) for column in table.features)
    return {
        column.name: [one for one in column.categories if one != NO_CATEGORY and not one.startswith(ERASED)][
            :_MOST_OFFERED
        ]
        for column in columns
        if column.kind == "category"
    }
