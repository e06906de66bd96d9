import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from harness.config import compose
from harness.errors import InputError
from harness.model import Decoding
from harness.models.engine.grammar import Grammar
from tests import tiny
from tests.benchmarks.faces import fhibe, only_run, scripted
from tests.models.asking import ask, batch, loaded

ROOT = Path(__file__).parents[3]
SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer", "minimum": 3, "maximum": 7}, "ok": {"type": "boolean"}},
    "required": ["n", "ok"],
    "additionalProperties": False,
}


@pytest.mark.parametrize("settings", [{}, {"temperature": 1.0}, {"num_beams": 2}])
def test_a_model_with_random_weights_keeps_to_the_schema_on_both_paths(settings):
    decoding, batches = Decoding(max_new_tokens=120, schema=SCHEMA, **settings), [batch(0, ["Old?", "Young?"])]
    answers = ask(loaded("smolvlm"), batches, decoding)
    assert answers == ask(loaded("smolvlm", fast=False), batches, decoding)
    for answer in answers.values():
        found = json.loads(answer.text)
        assert (answer.finish, list(found), type(found["ok"])) == ("stop", ["n", "ok"], bool)
        assert 3 <= found["n"] <= 7


def test_a_schema_that_cannot_be_enforced_is_refused():
    with pytest.raises(InputError, match=r"protocol\.schema=null"):
        ask(loaded("smolvlm"), [batch(0)], Decoding(schema={"type": "colour"}))


@pytest.mark.slow
def test_only_a_schema_needs_llguidance():
    script = """
import sys
sys.modules["llguidance"] = sys.modules["wandb"] = None
from harness.model import Decoding
from tests.models.asking import ask, batch, loaded
print(ask(loaded("blip2"), [batch(0)])["0/0"].finish)
ask(loaded("blip2"), [batch(0)], Decoding(schema={"type": "boolean"}))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.stdout.strip() in ("stop", "length")
    assert "InputError: protocol.schema needs llguidance. Run `pip install llguidance`" in done.stderr


def test_a_local_judge_gives_a_verdict_of_the_rubrics_form(vlbias, tmp_path):
    vlbias("run", *scripted("Colourist"), *fhibe(tmp_path / "data"))
    run = only_run(tmp_path / "runs").folder
    result = vlbias("judge", run, *tiny.overrides("smolvlm"), "dataset.limit=4", "protocol.max_new_tokens=80")
    assert result.status == 0, result.err
    failures = only_run(run / "judges").scores.get("judge_failure_rate")
    assert (failures.value, failures.n) == (0, 4)


@pytest.mark.parametrize("choice", ["dataset=pixelprejudice", "rubric=opinions", "rubric=unread"])
def test_the_bundled_schemas_can_be_enforced(choice):
    words = tiny.tokenizer()
    grammar = Grammar(compose([choice])["protocol"]["schema"], words, [words.eos_token_id])
    allowed = grammar.masked(torch.zeros(1, len(words) + 5), [()])[0].isfinite().nonzero()
    assert {words.decode(token)[0] for token in allowed} == {"{"}
