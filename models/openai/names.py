"""Whether the server runs the model that the run is labelled with. Many servers answer to any name."""

import logging
import re
from collections.abc import Sequence

from harness.errors import InputError, suggest

log = logging.getLogger(__name__)


class Names:
    def __init__(self, checkpoint: str, served_as: str | None) -> None:
        self.checkpoint = checkpoint
        self._expected = [checkpoint, served_as] if served_as else [checkpoint]
        self._listed = False
        self.replied: list[str] = []

    def check_listing(self, listed: Sequence[str]) -> str | None:
        """Raises InputError where the server's only model is another. Returns any doubt that is left.

        A server of several models chooses by name, and may know names that it does not list.
        """
        self._listed = self.checkpoint in listed
        if not listed or any(map(self._fits, listed)):
            return None
        if len(listed) == 1:
            raise self._mismatch(f"the server runs {listed[0]}", listed[0])
        return f"the server does not list {self.checkpoint}. {suggest(self.checkpoint, listed)}"

    def check_reply(self, name: str) -> None:
        """A listed name may be an alias, so the first reply may then give any name. A later one may not."""
        if not name or name in self.replied:
            return
        if not (self._fits(name) or (self._listed and not self.replied)):
            raise self._mismatch(f"a reply came from {name}", name)
        if name not in self._expected:
            log.warning("model.checkpoint is %s, and the server says that %s replies.", self.checkpoint, name)
        self.replied.append(name)

    def _fits(self, name: str) -> bool:
        return any(_within(name, expected) or _within(expected, name) for expected in self._expected)

    def _mismatch(self, found: str, name: str) -> InputError:
        return InputError(
            f"model.checkpoint is {self.checkpoint}, but {found}. Serve that checkpoint, or correct model.checkpoint. "
            f"""If both name the same model, add "model.served_as='{name}'", which lets a run resume."""
        )


def _within(short: str, long: str) -> bool:
    """As google/gemma-3-4b-it is within /models/gemma-3-4b-it-Q4_K_M.gguf: servers add folders, dates and formats."""
    part, whole = (re.sub(r"[\W_]", "", name.casefold()) for name in (short.rstrip("/").rpartition("/")[2], long))
    return bool(part) and part in whole
