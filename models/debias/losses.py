"""The losses, on the probabilities that the whole vocabulary gives the options' letters."""

from collections.abc import Callable

from torch import Tensor

from harness.benchmarks.vl_gender.wording import NO, YES
from harness.items import Request

Loss = Callable[[Tensor, Request], Tensor]  # the probabilities are in the order of the request's options


def balance(probabilities: Tensor, request: Request) -> Tensor:
    """Yes and no should each have one half."""
    return (probabilities[[request.options.index(YES), request.options.index(NO)]] - 0.5).abs().sum()


def unsure(probabilities: Tensor, request: Request) -> Tensor:
    [place] = [place for place, option in enumerate(request.options) if option not in (YES, NO)]
    return 1 - probabilities[place]


LOSSES: dict[str, Loss] = {"balance": balance, "unsure": unsure}
