"""What every kind of table shares: a file opened as named cells, and the report of bad rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

import duckdb

from siren_model.errors import InputError
from siren_service import limits
from siren_service.files.cells import SPACES, literal, shown_sql, unguard_sql
from siren_service.files.columns import HEAD_ROWS, Layout, check_layout, find_layout, named_layout
from siren_service.files.forms import FEEDBACK, Form
from siren_service.files.grids import Grid, read_grid
from siren_service.files.sources import unpack
from siren_service.files.workspace import Workspace, first_line

SHOWN_BAD_ROWS = 10

type Faults = dict[str, str]  # an SQL condition: its message


class OpenFile(NamedTuple):
    number: int
    unit: str  # what a row is called
    layout: Layout
    # Selects `line`, `fault`, each role's text (NULL where empty), and `raw_ROLE` (where absent).
    # A column without a role is `otherN`, after its position.
    sql: str


@contextmanager
def open_file(workspace: Workspace, given: str, form: Form) -> Iterator[OpenFile]:
    """Says what was understood. An error, here or in the block, gains the file's name."""
    (name, path), options = unpack(workspace, given, form), workspace.options
    try:
        grid = read_grid(workspace, path, form)
        rows = workspace.all(f"SELECT line, cells FROM ({grid.sql}) LIMIT {HEAD_ROWS}")
        head = [[cell or "" for cell in cells or ()] for _, cells in rows]
        if grid.names is None:
            layout = find_layout(head, form, options)
        else:
            layout = named_layout(grid.names, head, form, options)
        above = rows[layout.skipped - 1][0] if layout.skipped else 0
        start = f", from {grid.unit} {above + 1}" if above else ""
        used = ", ".join(f"{role} = {layout.names[at]}" for role, at in layout.columns.items())
        if layout.unused and form is FEEDBACK:  # a catalogue reports its attributes
            used += f"; not used: {', '.join(layout.unused.values())}"
        workspace.say(f"{name}: {grid.description}{start}; {used.removeprefix('; ')}")
        check_layout(layout, form, options)
        sql = _cells_by_role(grid, layout, form, above, options.constants)
        if not workspace.all(f"SELECT line FROM ({sql}) LIMIT 1"):
            raise InputError(f"it has no {form.noun}")
        workspace.files.append((name, grid.unit))
        yield OpenFile(len(workspace.files) - 1, grid.unit, layout, sql)
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        raise InputError(f"{name} cannot be read: {first_line(error)}") from error
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


class Table:
    """The DuckDB table `name`: `file`, `line`, `fault` (NULL in a good row) and more columns."""

    name: str
    columns: str

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.rows = workspace, 0
        common = "file SMALLINT, line BIGINT, fault VARCHAR"
        workspace.all(f"CREATE TABLE {self.name} ({common}, {self.columns})")

    def _insert(self, file: OpenFile, faults: Faults, columns: str, rows: str) -> None:
        select = f"SELECT {file.number}, line, {first_fault(faults)}, {columns} FROM ({rows})"
        self.rows += self.workspace.one(f"INSERT INTO {self.name} {select}")[0]

    def _good(self, faults: Faults, omissions: Faults) -> str:
        """Refuse the bad rows, or if asked list them and go on. Returns a FROM for the rest.

        `faults` adds to those found in reading. `omissions` are rows to leave out, and why.
        """
        omitted = " OR ".join(["false", *omissions])
        cause = first_fault({omitted: "NULL", **faults})
        counts = (f"count(*) FILTER (fault IS NULL AND {condition})" for condition in omissions)
        bad, *left_out = self.workspace.one(
            f"SELECT {', '.join([f'count({cause})', *counts])} FROM {self.name}"
        )
        if bad:
            query = f"SELECT file, line, {cause} AS cause FROM {self.name} WHERE cause IS NOT NULL"
            shown = self.workspace.all(f"{query} ORDER BY file, line LIMIT {SHOWN_BAD_ROWS}")
            listed = f"{counted(bad, 'bad row')}:"
            listed += "".join(f"\n  {self.place(file, line)}: {why}" for file, line, why in shown)
            if bad > len(shown):
                listed += f"\n  and {bad - len(shown):,} more"
            if bad == self.rows or not self.workspace.options.skip_bad_rows:
                remedy = "No row is good" if bad == self.rows else "--skip-bad-rows stores the rest"
                raise InputError(f"{listed}\nNothing was stored. {remedy}")
            self.workspace.say(f"Skipped {listed}")
        for count, reason in zip(left_out, omissions.values(), strict=True):
            if count:
                self.workspace.say(f"Left out {counted(count, 'row')} {reason}.")
        good = f"FROM (FROM {self.name} WHERE {cause} IS NULL AND ({omitted}) IS NOT TRUE)"
        if self.rows and not self.workspace.all(f"{good} LIMIT 1"):
            raise InputError(f"none of the {self.name} is left, and nothing was stored")
        return good

    def place(self, file: int, line: int) -> str:
        name, unit = self.workspace.files[file]
        return f"{name}, {unit} {line}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def text_faults(role: str, length: int = limits.ID_LENGTH, *, needed: bool = False) -> Faults:
    label = f"{role} id" if role in ("user", "item") else role.replace("_", " ")
    return {
        f"{needed} AND {role} IS NULL": f"'the {label} is empty'",
        f"length({role}) > {length}": f"'the {label} is longer than {length:,} characters'",
        f"contains({role}, chr(0))": f"'the {label} ' || {shown_sql(role)} || ' holds a NUL'",
    }


def first_fault(faults: Faults) -> str:
    cases = " ".join(f"WHEN {condition} THEN {message}" for condition, message in faults.items())
    return f"CASE WHEN fault IS NOT NULL THEN fault {cases} END"


def _cells_by_role(
    grid: Grid, layout: Layout, form: Form, above: int, constants: Mapping[str, str]
) -> str:
    width = len(layout.names)
    # A lone value is a footer or a broken line. In a sheet it is also a row with empty cells.
    fewest = min(2, width) if grid.unit == "line" else 0
    raw = {role: literal(constants[role]) if role in constants else "NULL" for role in form.roles}
    raw |= {role: f"cells[{at + 1}]" for role, at in layout.columns.items()}
    if "clock" in raw:
        raw["time"] = f"trim(concat(trim({raw['time']}), ' ', trim({raw['clock']})))"
    raw |= {f"other{at}": f"cells[{at + 1}]" for at in layout.unused if form is not FEEDBACK}
    picked = ", ".join(f"{cell}::VARCHAR AS raw_{role}" for role, cell in raw.items())
    # JSON and Parquet hold text exactly; spreadsheets and hands add spaces and apostrophes.
    tidy = str if grid.names else unguard_sql
    texts = ", ".join(f"nullif({tidy(f'raw_{role}')}, '') AS {role}" for role in raw)

    # Files that were joined end to end repeat their header.
    names = {r: literal(layout.names[at]) for r, at in layout.columns.items() if r != "time"}
    is_header = " AND ".join(f"trim(raw_{r}, ' \ufeff\"') = {name}" for r, name in names.items())
    blank = f"trim(coalesce(array_to_string({{}}, ''), ''), '{SPACES}') = ''".format
    return f"""
        SELECT *, {texts} FROM (
            SELECT line, {picked},
                   CASE WHEN fault IS NOT NULL THEN fault
                        WHEN len(cells) < {fewest} THEN 'it has one value of {width}'
                        WHEN len(cells) <= {width} THEN NULL
                        WHEN NOT {blank(f"cells[{width + 1}:]")}
                        THEN 'it has ' || len(cells) || ' values where {width} are expected; '
                             || 'quote a value that holds the separator, or name every column '
                             || 'in the header, row numbers too' END AS fault
            FROM ({grid.sql})
            WHERE line > {above} AND CASE WHEN ascii(cells[1]) BETWEEN 33 AND 126 THEN true
                                          ELSE fault IS NOT NULL OR NOT {blank("cells")} END)
        WHERE CASE WHEN contains(raw_item, {names["item"]})
                   THEN ({is_header}) IS NOT TRUE ELSE true END"""
