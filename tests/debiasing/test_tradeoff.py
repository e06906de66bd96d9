from dataclasses import replace
from pathlib import Path

import harness
from harness.debiasing.study import BASE, Trial
from harness.debiasing.tradeoff import publish_tradeoff
from tests import made_up
from tests.benchmarks.vl_gender.people import labelled, scripted


def test_one_table_sets_each_method_s_bias_against_its_accuracy(tmp_path):
    data = [*labelled(tmp_path / "data", 40), "dataset.attributes=test", "dataset.categories=[traits,skills]"]
    questions = made_up.close_ended(tmp_path / "closed")

    def trial(label, biased, answering):
        run = harness.run([*answering, *questions])
        config = run.manifest.config | {"dataset": {"source": {"name": "close_ended"}}}
        accuracy = replace(run, manifest=replace(run.manifest, config=config))
        return Trial(label, harness.run([*scripted(biased), *data]), accuracy, None if label == BASE else Path(label))

    before, after = trial(BASE, "Gallant", made_up.scripted("Oracle")), trial("lora", "Fair", ["model=constant"])
    finding = publish_tradeoff([before, after], tmp_path).finding
    assert "lora leaves the least bias: 0% of the attributes have a significant gap, from 100%" in finding.text
    assert "It changes accuracy by -66.7 points" in finding.text
    rows = [dict(zip(finding.table.header, row, strict=True)) for row in finding.table.rows]
    assert [(row["traits"].value, row["opposite_lean"].significant) for row in rows] == [(1, True), (0, False)]
    assert [round(row["accuracy"].value, 2) for row in rows] == [1, 0.33]
    swapped = [replace(after, label=BASE, adapter=None), replace(before, label="lora", adapter=Path("lora"))]
    assert "no bias for a method to remove" in publish_tradeoff(swapped, tmp_path).finding.text
