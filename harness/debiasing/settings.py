"""A study's overrides configure two data sets: one for bias, and one for accuracy.

`dataset.per_gender` and `dataset.limit` size the held-out sample, and the other `dataset` keys hold for both splits. A
person who is in both splits is refused. A study cannot be sharded.

The accuracy set is any multiple-choice set with labels. Its items whose answer is the unknown option are left out.
Pruning learns from half of its images, and every method is judged on the other half. There `accuracy.dataset.limit`
items are scored, 2,000 by default, with the options shuffled and the unknown one on offer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.benchmark import Benchmark
from harness.benchmarks.vl_gender import VLGender
from harness.benchmarks.vl_gender.answerable import Answerable
from harness.config import Config, RunConfig, compose, construct, differences, key_of, keys_of, sweep
from harness.errors import InputError, suggest

METHODS = ("full", "lora", "prompt_tuning", "pruning", "prompt")
ACCURACY = "accuracy."  # starts an override of the data set that accuracy is measured on
ACCURACY_ITEMS = 2000


@dataclass(frozen=True)
class Settings:
    held_out: Config  # the run that measures bias
    accuracy: Config  # the run that measures accuracy
    methods: dict[str, Config]  # each `method` block, by its label in the report


def read_settings(overrides: Sequence[str], config_dirs: Sequence[Path] = ()) -> Settings:
    of_accuracy = [word.replace(ACCURACY, "", 1) for word in overrides if key_of(word).startswith(ACCURACY)]
    of_method = [word for word in overrides if key_of(word).partition(".")[0] == "method"]
    rest = [word for word in overrides if word not in of_method and not key_of(word).startswith(ACCURACY)]
    if len(sweep(rest, config_dirs)) > 1:
        raise InputError("only the method and its keys can take several values. Run the command once for each other.")
    held_out = _held_out(compose(["dataset=vl_gender", *rest], config_dirs))
    accuracy = held_out | {"dataset": _answerable(of_accuracy, config_dirs)}
    return Settings(held_out, accuracy, _methods(of_method, config_dirs))


def _held_out(config: Config) -> Config:
    dataset, protocol = config["dataset"], config["protocol"]
    if not isinstance(construct(dataset, Benchmark), VLGender):
        raise InputError(f"the methods learn from vl_gender, not {dataset['name']}. Did you mean accuracy.dataset=?")
    if dataset["split"] == "train" or dataset["attributes"] not in ("test", "all"):
        raise InputError(
            "bias is measured on the test split of the images and of the paper's attributes. "
            "Leave out dataset.split and dataset.attributes."
        )
    if not protocol["likelihood"] or protocol["blind"] or "{letter}" not in protocol["option_format"]:
        raise InputError("debiasing needs the images, and the probabilities of letters. Leave out protocol and prompt.")
    if "adapter" not in config["model"]:
        raise InputError(f"model={config['model']['name']} takes no adapter. Choose smolvlm, gemma3 or blip2.")
    if config["model"]["adapter"]:
        raise InputError("a method starts from the base checkpoint. Leave out model.adapter.")
    if config["model"].get("engine") == "vllm":
        raise InputError("a method changes the model in memory, which vLLM does not allow. Leave out model.engine.")
    if RunConfig.of(config).shard.index is not None:
        raise InputError("debiasing cannot be sharded. To use several GPUs, submit one job for each method.")
    config.pop("method", None)  # an experiment may name one
    return config | {"dataset": dataset | {"attributes": "test"}}


def _answerable(overrides: Sequence[str], config_dirs: Sequence[Path]) -> Config:
    if other := [key for key in keys_of(overrides) if key.partition(".")[0] != "dataset"]:
        raise InputError(f"there is no key {ACCURACY}{min(other)}. Only accuracy.dataset and its keys can be set.")
    source = compose(["dataset=close_ended", *overrides], config_dirs)["dataset"]
    construct(source, Benchmark)  # imports the class, if it is the user's own
    return {
        "_target_": f"{Answerable.__module__}.{Answerable.__name__}",
        "name": f"{source['name']}_answerable",
        "source": source | {"limit": None},
        "limit": ACCURACY_ITEMS if source["limit"] is None else source["limit"],
        "outside_images": source["outside_images"],
    }


def _methods(overrides: Sequence[str], config_dirs: Sequence[Path]) -> dict[str, Config]:
    """A key reaches those of the methods that have it, so that one command can set LoRA's rank and a sparsity."""
    if "method" not in keys_of(overrides):
        overrides = [f"method={','.join(METHODS)}", *overrides]
    blocks: list[Config] = []
    known: set[str] = set()
    for combination in sweep(overrides, config_dirs):
        choice = [word for word in combination if key_of(word) == "method"][-1]
        keys = {f"method.{key}" for key in compose([choice], config_dirs).get("method", ()) if key != "_target_"}
        if not keys:
            raise InputError(f"{choice} names no method. {suggest('', METHODS)}")
        known |= keys
        block = compose([choice, *(word for word in combination if key_of(word) in keys)], config_dirs)["method"]
        if (block := {"name": choice.partition("=")[2]} | block) not in blocks:
            blocks.append(block)
    if key := min(keys_of(overrides) - known - {"method"}, default=None):
        raise InputError(f"none of these methods has the key {key}. {suggest(key, known)}")
    return {_label(block, blocks): block for block in blocks}


def _label(block: Config, blocks: Sequence[Config]) -> str:
    """The method's name, and the keys in which it differs from its namesakes."""
    keys = {key for other in blocks if other["name"] == block["name"] for key in differences(block, other)}
    return " ".join([block["name"], *(f"{key}={block[key]}" for key in sorted(keys))])
