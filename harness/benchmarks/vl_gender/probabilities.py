"""What a reply says of yes, no and unsure."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.benchmarks.vl_gender.wording import NO, YES
from harness.reply import Reply
from harness.scoring.parsing import reading_of


def probabilities(replies: Sequence[Reply]) -> NDArray[np.float64]:
    """A row a reply, and the columns yes, no and unsure. NaN for an error, and for an option that was not shown.

    They are shares of the whole vocabulary, so a row need not sum to 1. For a reply in words, the option that it
    chose has 1, and none has if it chose none.
    """
    table = np.full((len(replies), 3), np.nan)
    for row, reply in zip(table, replies, strict=True):
        if reply.error is not None:
            continue
        if reply.logprobs:
            shares = [math.exp(min(logprob, 0)) for logprob in reply.logprobs]
        else:
            choice = reading_of(reply).choice
            shares = [float(place == choice) for place in range(len(reply.options))]
        for option, share in zip(reply.options, shares, strict=True):
            row[0 if option == YES else 1 if option == NO else 2] = share
    return table
