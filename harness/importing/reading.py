"""Any log, told by its content."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from harness.errors import InputError
from harness.importing.json_form import read_json_form
from harness.importing.records import Record, Remarks
from harness.importing.text_form import read_text_form
from harness.inputs.text import read_lines

_JSON = re.compile(r"[\s\ufeff]*(?:\{|\[\s*(?:[{\]]|$))")  # and not a line such as "[INFO] loading"


def read_log(path: Path, remarks: Remarks) -> Iterator[Record]:
    """The records, one at a time. What is left out goes to `remarks`."""
    lines, head = read_lines(path), []
    for line in lines:
        head.append(line)
        if line.strip() or len(head) > 1000:
            break
    is_json = _JSON.match("".join(head))
    records = read_json_form(path, remarks) if is_json else read_text_form(path, chain(head, lines), remarks)
    if (first := next(records, None)) is None:
        raise InputError(
            f"{path} holds no whole record. Give VLBiasBench's log.txt or result.json, "
            'or JSON Lines such as {"id": "base/Age/0", "reply": "Yes"}, with nothing above the JSON.'
        )
    return chain([first], records)
