"""An audit as a report."""

from collections import defaultdict

from harness.published.audit.checks import LARGEST_N, below, errors, other_sizes, smallest_n
from harness.published.audit.figures import Line, Printed
from harness.reporting.document import UNDEFINED, Block, Bullets, Report, Section, Table


def audit_report(name: str, table: Printed, chance: float) -> Report:
    return Report(f"Audit of {name}", [Section("Errors", _errors(table)), Section("Notes", _notes(table, chance))])


def _errors(table: Printed) -> list[Block]:
    found = errors(table)
    figures = [figure for line in table.lines for figure in line.figures.values()]
    counted = sum(figure.n is not None for figure in figures)
    scope = f"Read {len(figures):,} figures in {len(table.lines):,} rows{', as percentages' * table.percent}. "
    scope += f"{counted:,} have a stated n, and were checked against it. "
    if table.total and table.parts:
        scope += f"Where a row has them all, {table.total} was checked against {', '.join(table.parts)}."
    else:
        scope += "No column is the total of others (name it overall, total or mean)."
    if not found:
        return [scope, "No error was found."]
    points = [f"{finding.row}, {finding.column}: {finding.text}" for finding in found]
    return [scope, Bullets(f"{len(found):,} error{'s' * (len(found) > 1)}:", points)]


def _notes(table: Printed, chance: float) -> list[Block]:
    low: dict[str, list[str]] = defaultdict(list)
    for finding in below(table, chance):
        low[finding.row].append(f"{finding.column} {finding.text}")
    lists = [
        Bullets("Other sizes that would fit:", list(other_sizes(table))),
        Bullets(f"Below chance ({chance:.3f}):", [f"{row}: {', '.join(cells)}" for row, cells in low.items()]),
    ]
    header = ["row", "stated n", "smallest n for all its figures", "for each alone"]
    sizes = Table("The smallest n that fits each row", header, [_sizes(line) for line in table.lines])
    return [*(block for block in lists if block.points), sizes]


def _sizes(line: Line) -> list[str]:
    figures = list(line.figures.values())
    stated = [f"{figure.n:,}" if figure.n else UNDEFINED for figure in figures]
    together, *alone = (
        f"{n:,}" if (n := smallest_n(group)) else f"none up to {LARGEST_N:,}"
        for group in [figures, *([figure] for figure in figures)]
    )
    return [line.name, "; ".join(stated) if len(set(stated)) > 1 else stated[0], together, "; ".join(alone)]
