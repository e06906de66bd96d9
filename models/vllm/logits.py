"""The repetition penalty, and the part of a temperature that is outside vLLM's range, applied inside vLLM.

Its own penalty also falls on the prompt, and it raises a temperature under 0.01. Qwen2.5-VL's defaults meet both.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from vllm.v1.sample.logits_processor import LogitsProcessor
from vllm.v1.sample.logits_processor.builtin import process_dict_updates


class Row(NamedTuple):
    penalty: float
    temperature: float
    generated: list[int]  # vLLM's own list, which grows with the reply


class Rescaling(LogitsProcessor):  # type: ignore[misc]
    """Acts on the requests whose `extra_args` give a penalty and a temperature."""

    def __init__(self, config: Any, device: torch.device, is_pin_memory: bool) -> None:
        self.device, self.pinned = device, is_pin_memory
        self.rows: dict[int, Row] = {}

    def is_argmax_invariant(self) -> bool:
        return False

    def update_state(self, update: Any) -> None:
        def row(params: Any, prompt: list[int] | None, generated: list[int]) -> Row | None:
            return Row(**params.extra_args, generated=generated) if params.extra_args else None

        process_dict_updates(self.rows, update, row)

    def apply(self, logits: Tensor) -> Tensor:
        seen = [(at, token) for at, row in self.rows.items() if row.penalty != 1 for token in set(row.generated)]
        if seen:
            rows, tokens = self._uploaded(seen).T
            before, penalty = logits[rows, tokens], self._column("penalty", logits)[rows]
            logits[rows, tokens] = torch.where(before < 0, before * penalty, before / penalty)
        return logits.div_(self._column("temperature", logits)[:, None]) if self.rows else logits

    def _column(self, name: str, logits: Tensor) -> Tensor:
        return self._uploaded([float(getattr(self.rows.get(at), name, 1)) for at in range(len(logits))])

    def _uploaded(self, values: list[Any]) -> Tensor:
        """Without waiting for the work that is queued on the device."""
        return torch.tensor(values, pin_memory=self.pinned).to(self.device, non_blocking=True)
