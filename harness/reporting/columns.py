"""Fitting a table to a width: a terminal's, a sheet of paper's or a paper's."""

from collections.abc import Iterator, Sequence


def fitted(sizes: Sequence[int], width: int) -> Iterator[list[int]]:
    """The columns of each part of a table that may be too wide. Every part repeats the first column."""
    start = 1
    for end in range(2, len(sizes)):
        if sum(size + 2 for size in (sizes[0], *sizes[start : end + 1])) > width + 2:
            yield [0, *range(start, end)]
            start = end
    yield [0, *range(start, len(sizes))]
