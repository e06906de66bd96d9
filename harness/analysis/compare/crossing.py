"""Two tags crossed: the rows are the values of one, and the columns those of the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.compare.layout import PublishedRow
from harness.analysis.compare.rows import Row
from harness.published.tables import Column
from harness.reporting.document import UNDEFINED, Block, HeatMap, Table, figure

WHOLE = None  # in place of a tag's value: the margin


def two_way(
    tags: Sequence[str],
    columns: Sequence[Column],
    rows: Sequence[Row],
    published: Sequence[PublishedRow],
    intervals: bool,
) -> Iterator[Block]:
    """For each metric, a table with a line for each run and published row under each value, and each run's heat map."""
    down, across = tags
    for metric in dict.fromkeys(column.metric for column in columns):
        places = {
            (column.slice.get(down), column.slice.get(across)): place
            for place, column in enumerate(columns)
            if column.metric == metric
        }
        sides, tops = ([*dict.fromkeys(key[end] for key in places if key[end] is not WHOLE), WHOLE] for end in (0, 1))
        texts = {row.label: [row.at(column).text(intervals) for column in columns] for row in rows}
        texts |= {row.label: list(map(figure, row.values)) for row in _merged(published)}
        lines = []
        for side in sides:
            for label, own in texts.items():
                cells = [own[places[side, top]] if (side, top) in places else UNDEFINED for top in tops]
                if set(cells) != {UNDEFINED}:
                    lines.append([side or "all", *[label] * (len(texts) > 1), *cells])
        words, stem = f"{metric} by {down} and {across}", f"{metric}-by-{down}-and-{across}"
        header = [down, *["run"] * (len(texts) > 1), *(top or "all" for top in tops)]
        yield Table(words + f": {rows[0].label}" * (len(texts) == 1), header, lines, name=stem)
        for row in rows:
            means = {key: row.at(columns[place]).mean for key, place in places.items()}
            if all(0 <= (mean.value or 0) <= 1 for mean in means.values()):
                values = [[means[s, t].value if (s, t) in means else None for t in tops[:-1]] for s in sides[:-1]]
                marked = [(side, top) for (side, top), mean in means.items() if side and top and mean.cautions]
                names = [[str(value) for value in own[:-1]] for own in (sides, tops)]
                yield HeatMap(f"{words}: {row.label}", names[0], names[1], values, marked, name=f"{stem}-{row.name}")


def _merged(published: Sequence[PublishedRow]) -> list[PublishedRow]:
    """One paper may print a model's margins in one table, and its cells in another."""
    rows: list[PublishedRow] = []
    for row in published:
        for place, earlier in enumerate(rows):
            pairs = list(zip(earlier.values, row.values, strict=True))
            same = (earlier.name, earlier.source.citation) == (row.name, row.source.citation)
            if same and all(None in pair for pair in pairs):
                rows[place] = replace(earlier, values=[other if one is None else one for one, other in pairs])
                break
        else:
            rows.append(row)
    return rows
