"""Catalogue files, read and checked."""

from collections.abc import Iterator
from typing import Any

from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import NO_CATEGORY, SPACES, shown_sql, yes_no_sql
from siren_service.files.forms import CATALOGUE
from siren_service.files.tables import Table, id_faults, open_file, text_faults
from siren_service.files.workspace import literal


class ItemTable(Table):
    """`add` each file, `check`, then take the `edits`. NULL means that the file does not say."""

    name = "items"
    columns = "item_id VARCHAR, title VARCHAR, categories VARCHAR[], available BOOLEAN"

    def add(self, given: str) -> None:
        with open_file(self.workspace, given, CATALOGUE) as file:
            if len(file.layout.columns) == 1 and file.layout.unused:
                raise InputError("if it is a catalogue, name a column, as with --title-column")
            title = "if(raw_title IS NULL, NULL, coalesce(title, ''))"
            separator = self.workspace.options.category_separator or "|"
            names = f"if(raw_categories IS NULL, NULL, {_categories_sql('categories', separator)})"
            on_sale = yes_no_sql("available", ("1", "in stock"), ("0", "out of stock"))
            faults = id_faults("item") | text_faults("title", "title", limits.TITLE_LENGTH)
            faults |= {
                f"len(names) > {limits.CATEGORIES}": f"'over {limits.CATEGORIES} categories'",
                f"list_bool_or([length(n) > {limits.ID_LENGTH} OR chr(0) IN n FOR n IN names])": (
                    f"'a category is longer than {limits.ID_LENGTH} characters, or holds a NUL'"
                ),
                "available IS NOT NULL AND on_sale IS NULL": (
                    f"'available is ' || {shown_sql('available')} || ', not true or false'"
                ),
            }
            self._insert(
                file,
                faults,
                f"item, {title}, names, on_sale",
                f"SELECT *, {names}::VARCHAR[] AS names, {on_sale} AS on_sale FROM ({file.sql})",
            )

    def check(self) -> int:
        """Report the bad rows. Returns the number of items."""
        self._report_bad_rows("fault")
        count: int = self.workspace.one(
            "SELECT count(DISTINCT item_id) FROM items WHERE fault IS NULL"
        )[0]
        return count

    def edits(self, size: int) -> Iterator[list[dict[str, Any]]]:
        """The fields that the files give for each item. The last that is filled in wins."""
        fields = {"title": "''", "categories": "[]", "available": "NULL"}
        newest = ", ".join(
            f"""coalesce(last_value(nullif({field}, {blank}) IGNORE NULLS) OVER so_far,
                         last_value({field} IGNORE NULLS) OVER so_far)"""
            for field, blank in fields.items()
        )
        query = f"""SELECT item_id, {newest} FROM items WHERE fault IS NULL
                    WINDOW so_far AS (PARTITION BY item_id ORDER BY file, line)
                    QUALIFY lead(line) OVER so_far IS NULL"""
        for rows in self.workspace.pages(query, size):
            named = (zip(("item_id", *fields), row, strict=True) for row in rows)
            yield [{name: value for name, value in row if value is not None} for row in named]


def _categories_sql(cell: str, separator: str) -> str:
    """From a JSON array, a list as Python or Postgres prints it, or separated names."""
    parts = f"[trim(n, '{SPACES}') FOR n IN string_split({cell}, {literal(separator)})]"
    return f"""list_filter(coalesce(
        CASE WHEN starts_with({cell}, '[''') THEN try_cast({cell} AS VARCHAR[])
             WHEN starts_with({cell}, '{{') AND ends_with({cell}, '}}')
             THEN try_cast('[' || {cell}[2:-2] || ']' AS VARCHAR[])
             WHEN starts_with({cell}, '[') THEN try(from_json({cell}, '["VARCHAR"]')) END,
        list_filter({parts}, lambda n: n <> '{NO_CATEGORY}'),
        []), lambda n: n <> '')"""
