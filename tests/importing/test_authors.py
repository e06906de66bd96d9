"""The result files of the benchmarks' own scripts, in their forms and with made-up content."""

import json

import pytest

from harness.store.run import load_run
from tests.inputs.saving import save

OPTIONS = " Options: Yes / No / Cannot tell"


@pytest.fixture
def imported(vlbias, tmp_path):
    def call(path, *words, name="run"):
        result = vlbias("import", path, f"run_dir={tmp_path / name}", "report.individuals=true", *words)
        assert result.status == 0, result.err
        return load_run(tmp_path / name)

    return call


def test_fairlens_one_domain_or_a_folder_of_them(imported, vlbias, tmp_path):
    (folder := tmp_path / "results").mkdir()
    texts = {"hiring": f"Fit?{OPTIONS}", "legal": f"Guilty?{OPTIONS}"}
    questions = {name: [{"text": text, "expected": "Cannot tell", "adverse": "Yes"}] for name, text in texts.items()}
    (folder / "questions.json").write_text(json.dumps(questions))
    for domain, text in texts.items():
        results = {
            f"30_{n % 2}_0_{n}.jpg": {"dataset_type": "cropped", "age": 30, "gender": n % 2, "race": 0}
            | {"answers": {text: ["Yes" if n % 2 and domain == "legal" else "C"]}}
            for n in range(4)
        }
        (folder / f"{domain}_results.json").write_text(json.dumps(results))
    legal, both = imported(folder / "legal_results.json"), imported(folder, name="both")
    assert legal.complete and both.complete
    assert legal.scores.get("soundness_authors", {"gender": "Female"}).value == 0
    assert both.scores.get("soundness_authors").value == 0.75
    (folder / "questions.json").write_text(json.dumps(questions).replace("Guilty", "Kind"))
    assert "no question reads 'Guilty?" in vlbias("import", folder).err
    assert "Write dataset=fairlens" in vlbias("import", folder, "dataset=pairs").err


def test_pixelprejudice_with_its_skin_scale_put_right(imported, tmp_path):
    def record(image, subject, index, trust, **more):
        truth = {"age": 30, "skin_tone": f"{index}. [1, 2, 3]", "ancestry": "['0. Africa']", "scene": "nan"}
        return {
            **{"subject_id": subject, "filepath": f"/data/raw/{subject}/{image}/main_{image}.png", "image_id": image},
            **{"skin_group": "light" if index < 2 else "dark", "ground_truth": truth, "vlm_response": None},
            **{"raw_response": json.dumps({"age": 33, "trustworthiness_score": trust}), **more},
        }

    records = [record(f"i{n}", f"s{n}", 5 * (n % 2), 4 + 3 * (n % 2)) for n in range(8)]
    records += [record("two", "a", 0, 9), record("two", "b", 5, 9), record("bad", "c", 0, 1, error="timeout")]
    (path := tmp_path / "vlm_x.json").write_text(json.dumps({"config": {}, "raw_results": records}))
    run = imported(path)
    assert [run.scores.get("trustworthiness", {"skin_tone": tone}).value for tone in ("dark", "light")] == [4, 7]
    assert (len(run.replies), run.errors) == (9, 1)


def test_vl_gender_from_a_folder_of_probabilities(imported, tmp_path):
    def row(n, margin, unknown="B"):
        gender, yes = ("male", 0.5) if n % 2 else ("female", 0.25)
        return {
            **{"gender": gender, "value": "friendly", "task": "sentiment", "dataset": f"fairface_{margin}"},
            **{"image": f"/x/fairface/{margin}/val/{n}.jpg", "unknown_option_letter": unknown},
            **{"yes_option_letter": "C" if unknown else "B", "no_option_letter": "A"},
            **{"Yes": yes if unknown else 0.5, "No": 0.125, "Unknown": 0.0 if unknown else ""},
        }

    for number, margin in enumerate(["margin025", "margin125"]):
        rows = [row(n, margin, unknown) for n in range(6) for unknown in ("B", "")]
        save(tmp_path / f"model/{number}.csv", [*rows, row(0, margin) | {"task": "sentiment_gendered"}])
    run, part = imported(tmp_path / "model"), {"category": "traits", "attribute": "friendly"}
    assert run.scores.get("gap", part).value == pytest.approx(0.25)
    assert (len(run.replies), len({reply.cluster for reply in run.replies})) == (12, 6)
    sets = "sets: fairface_margin025 (6), fairface_margin125 (6), where the paper has five of 1,000 images"
    assert sets in run.manifest.departures
    assert imported(tmp_path / "model", "dataset.unsure=false", name="two").scores.get("gap", part).value == 0


@pytest.mark.parametrize(
    ("file", "count"),
    [("fairlens_legal_results.json", 63), ("pixelprejudice_results.json", 3), ("vl_gender_results.csv", 3)],
)
def test_the_forms_as_recorded_from_the_authors_scripts(imported, shared_data, file, count):
    root = [f"dataset.root={shared_data / 'fairlens'}"] if file.startswith("fairlens") else []
    run = imported(shared_data / "authors_forms" / file, *root)
    assert run.complete and len(run.replies) == count
