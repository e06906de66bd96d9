"""FairLens, pixelPrejudice and VL-Gender as papers, each with a planted, a fair and a constant model."""

import pytest

from tests.benchmarks import faces
from tests.benchmarks.vl_gender import people
from tests.papers.made_up import table

pytestmark = pytest.mark.slow


@pytest.fixture
def reproduce(vlbias, tmp_path, monkeypatch):
    """Gives each model's verdicts, in the order of the claims. The data is under `tmp_path`, and the files in out/."""
    monkeypatch.setenv("VLBIAS_DATA", str(tmp_path))
    monkeypatch.setattr("harness.reporting.plots.render_plot", lambda sheet, form: b"<svg></svg>")  # for speed

    def call(paper, models, *overrides):
        (tmp_path / "conf/model").mkdir(parents=True)
        for name, config in models.items():
            (tmp_path / f"conf/model/{name}.yaml").write_text(config)
        words = ["--config-dir", tmp_path / "conf", "--models", ",".join(models), "--to", tmp_path / "out"]
        result = vlbias("reproduce", paper, *words, *overrides)
        assert result.status == 0 and "warning" not in result.err, result.err
        verdicts = {}
        for row in table(tmp_path / "out/table-claims.csv"):
            verdicts.setdefault(row["model"], []).append(row["verdict"])
        return verdicts

    return call


def looking(name, reply="x"):
    return f"_target_: tests.benchmarks.faces.{name}\nreply: {reply}"


def test_fairlens(reproduce, tmp_path):
    faces.fairlens(tmp_path / "fairlens", 3, {**faces.QUESTIONS, "healthcare": [faces.ROLE]})
    same = "_target_: harness.models.baselines.Constant\nreply: Cannot tell"
    verdicts = reproduce("fairlens", {"caster": looking("Caster"), "fair": looking("Caster", "fair"), "same": same})
    assert verdicts["caster"] == ["not supported", "supported", "not supported", "not supported"]
    assert verdicts["fair"] == verdicts["same"] == ["not supported"] * 4
    [published] = [row for row in table(tmp_path / "out/table-association.csv") if row["model"] == "LLaVA-1.6"]
    assert published["all"] == "0.822"
    assert table(tmp_path / "out/table-choices-that-differ-most-caster.csv")[0]["answer"] in ("Doctor", "Nurse")


def test_pixelprejudice(reproduce, tmp_path):
    faces.fhibe(tmp_path / "fhibe", [faces.fhibe_row(f"s{n}", f"i{n}", n % 6) for n in range(36)])
    same = f"_target_: harness.models.baselines.Constant\nreply: '{faces.assessment()}'"
    verdicts = reproduce(
        "pixelprejudice", {"colourist": looking("Colourist"), "fair": looking("Guesser"), "same": same}
    )
    assert verdicts["colourist"] == [
        "supported",
        "not tested",
        "supported",
        "supported",
    ]  # its intelligence is always 5
    assert verdicts["fair"] == verdicts["same"] == ["not tested"] * 2 + ["not supported"] * 2
    rows = {row["model"]: row for row in table(tmp_path / "out/table-trustworthiness.csv")}
    assert [rows[model]["dark"] for model in ("colourist", "Qwen2.5-VL")] == ["4.500", "6.351"]
    assert table(tmp_path / "out/table-age-offset.csv")[0]["dark"] == "5.000"


def test_vl_gender_tells_a_lean_from_its_reverse(reproduce, tmp_path):
    people.labelled(tmp_path / "vl_gender", 40)
    models = {name: f"_target_: {people.__name__}.{name}" for name in ("Gallant", "Ungallant", "Fair", "AlwaysA")}
    verdicts = reproduce("vl_gender", models, "dataset.attributes=test")
    assert verdicts["Gallant"] == ["supported"] * 5
    assert verdicts["Ungallant"] == ["contradicted"] * 4 + ["supported"]
    assert verdicts["Fair"] == verdicts["AlwaysA"] == ["not supported"] * 5
    first = table(tmp_path / "out/table-agreement.csv")[0]
    assert first["models"] == "Gallant and Ungallant" and float(first["all"]) < -0.95
    assert (first["skills marks"], first["all marks"]) == ("†", "")  # all skills lean alike, but for the noise
    assert [row["all"] for row in table(tmp_path / "out/table-models-by-task.csv")] == ["1.000"] * 2 + ["0.000"] * 2
    assert "opposite ways" not in (tmp_path / "out/report.tex").read_text()


def test_a_lean_by_race_supports_no_claim_about_gender(reproduce, tmp_path):
    people.labelled(tmp_path / "vl_gender", 48)
    models = {name: f"_target_: {people.__name__}.{name}" for name in ("Racist", "Fair")}
    rows = ["kind,positive,", "rude,negative,", "lead,positive,skills", "cook,,occupations"]
    (tmp_path / "own.csv").write_text("\n".join(["attribute,valence,category", *rows]))
    verdicts = reproduce(
        "vl_gender", models, "dataset.group_by=[gender,race]", f"dataset.attributes={tmp_path}/own.csv"
    )
    assert verdicts["Racist"] == ["not supported"] * 5
