import json

import pytest

from harness import InputError, load_run
from harness.config import Role, RunConfig, compose, keys_with, reconfigure
from harness.protocol import PROMPT_KEYS


def test_a_config_is_read_as_typed_objects():
    config = RunConfig.of(compose(["model=constant", "verdict.tolerance=0.1", "shard.count=4"]))
    assert (config.model.name, config.model.published_as, config.seed) == ("constant", None, 42)
    assert (config.verdict.tolerance, config.shard.count, config.report.individuals) == (0.1, 4, False)


def test_a_manifest_that_lacks_a_newer_key_opens_with_its_default(vlbias, tmp_path):
    assert vlbias("model=constant", "dataset.limit=2", f"run_dir={tmp_path / 'run'}").status == 0
    path = tmp_path / "run" / "manifest.json"
    record = json.loads(path.read_text())
    del record["config"]["verdict"]["count_tolerance"], record["config"]["report"], record["config"]["reuse"]
    path.write_text(json.dumps(record))
    config = load_run(path.parent).manifest.run_config
    assert (config.verdict.count_tolerance, config.report.individuals, config.reuse) == (0.02, False, None)
    assert vlbias("score", path.parent).status == 0


def test_the_keys_of_the_prompt_are_those_that_decide_what_is_shown():
    assert {"template", "system", "blind", "whole_text"} < set(PROMPT_KEYS)
    assert not {"temperature", "max_new_tokens", "reduction"} & set(PROMPT_KEYS)


def test_a_stored_config_shows_nobody_and_uploads_nothing():
    stored = compose(["report.individuals=true", "wandb.mode=online", "wandb.project=ours"])
    config = RunConfig.of(reconfigure(stored, []))
    assert (config.report.individuals, config.wandb.mode, config.wandb.project) == (False, "disabled", "ours")
    assert not {"report.individuals", "wandb.mode"} & set(keys_with(Role.SCORING))
    with pytest.raises(InputError, match="seed=1 cannot be applied"):
        reconfigure(stored, ["seed=1"])
