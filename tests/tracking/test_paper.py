"""What W&B shows of a paper, read back from the real client's offline records."""

from pathlib import Path

import pytest
import wandb

from tests.made_up import close_ended
from tests.papers.made_up import SMALL
from tests.tracking.offline import logged_runs

pytestmark = pytest.mark.slow


def test_a_replication_is_one_group_with_the_published_figures_and_its_tables(vlbias, tmp_path, monkeypatch):
    close_ended(tmp_path / "data")
    Path("theirs.csv").write_text("model,metric,category,value\nYea,accuracy,Age,0.900\n")
    study = "dataset=close_ended, protocol=greedy, published=theirs.csv"
    paper = SMALL.replace("dataset=close_ended", study)
    Path("small.yaml").write_text(
        paper.replace("[random, constant]", "{random: [], constant: [model.published_as=Yea]}")
    )
    vlbias("run", "model=random", "dataset=close_ended", "protocol=greedy")  # before, and without W&B
    done = vlbias("reproduce", "small.yaml", "wandb.mode=offline")
    wandb.teardown()
    assert done.status == 0 and "W&B failed" not in done.err

    folders = [*sorted(Path("runs").glob("[cr]*")), Path("runs/.papers/small")]
    (constant,), (random,), (write_up,) = map(logged_runs, folders)
    assert {(one.run.run_group, one.run.resume) for one in (constant, random, write_up)} == {("small", True)}

    summary = constant.summary
    assert (summary["verdict"], summary["published_accuracy_category_Age"]) == ("not reproduced", 0.9)
    assert summary["accuracy_category_Age"] == constant.tables["published"][0]["ours"] == pytest.approx(1 / 3)
    chart = constant.charts["plot_accuracy_by_category"]
    assert "<svg" in chart and "Religion" in chart and "95% intervals" in chart

    assert write_up.run.job_type == "paper"
    assert [row["model"] for row in write_up.tables["table_by_category"]] == ["random", "Yea"]
