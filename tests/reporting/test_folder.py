import csv
import json
import re
import subprocess

import pytest

from harness.reporting.document import HeatMap, Mean, PValue, Report, Section, Table, marked_incomplete
from harness.reporting.folder import write_folder
from harness.scoring.metrics import Metric, Notice
from tests.tools import require


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_run_and_a_comparison_give_files_that_compile_into_a_paper(vlbias, tmp_path):
    runs = [tmp_path / "constant", tmp_path / "random"]
    for run in runs:
        vlbias(f"model={run.name}", f"run_dir={run}")
    assert vlbias("export", runs[1], "--to", f"{tmp_path}/one.run/").status == 0
    assert vlbias("compare", *runs, "--to", tmp_path / "both").status == 0

    metrics = json.loads((runs[1] / "scores.json").read_text())["metrics"]
    [age] = [m for m in metrics if m["name"] == "accuracy" and m["slice"] == {"category": "Age"}]
    row = rows_of(tmp_path / "one.run/plot-accuracy-by-category.csv")[0]
    plotted = [float(row[f"accuracy{end}"]) for end in ("", " low", " high")]
    assert plotted == pytest.approx([age["value"], age["low"], age["high"]], abs=5e-4)

    body = []
    for folder in ("one.run", "both"):
        files = {path.relative_to(tmp_path) for path in (tmp_path / folder).glob("*-*.???")}
        forms = {"table": (".csv", ".tex"), "plot": (".csv", ".svg", ".pdf")}
        assert files == {file.with_suffix(form) for file in files for form in forms[file.name.split("-")[0]]}
        body += [rf"\input{{{file}}}\clearpage" for file in sorted(files) if file.suffix == ".tex"]
        body += [rf"\includegraphics{{{file}}}\par" for file in sorted(files) if file.suffix == ".pdf"]
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *body, r"\end{document}"]))
    tex = subprocess.run([require("pdflatex"), "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    assert tex.returncode == 0, tex.stdout

    result = vlbias("compare", *runs, "--to", tmp_path / "paper.tex")
    assert result.status == 2 and "is a file" in result.err


def test_a_csv_holds_plain_numbers_and_the_text_of_each_mark_and_no_file_has_advice(tmp_path):
    notice = Notice("empty", "caution", "Half are empty.", "Check protocol.stop.")
    gap = Metric("accuracy_effect", {}, -0.1004, -0.2, 0.0, p_corrected=0.0002, notices=[notice])
    rows = [["=a", 1016, gap, PValue(0.0002)], ["b", 4, 0.5, PValue(None)], ["c", 0, None]]
    whole = [Notice("verdict", "note", "No verdict.", "Set published=FILE.")]
    table = Table("Gaps: the 3 clearest", ["", "n", "accuracy_effect", "p"], rows, notices=whole)
    write_folder(Report("title", [Section("section", [table])]), tmp_path, [])
    written = rows_of(tmp_path / "table-gaps.csv")
    name, notes = "gap in accuracy", "No verdict. † Half are empty. * Significant: p < 0.05 after correction."
    assert list(written[0]) == ["row", "n", name, f"{name} low", f"{name} high", f"{name} marks", "p", "notes"]
    assert [list(row.values()) for row in written] == [
        ["'=a", "1016", "-0.100", "-0.200", "0.000", "†*", "0.0002", notes],
        ["b", "4", "0.500", "", "", "", "", "No verdict."],
        ["c", "0", "", "", "", "", "", "No verdict."],
    ]
    tex = (tmp_path / "table-gaps.tex").read_text()
    assert "No verdict." in tex and "Half are empty." in tex and not re.search("protocol|published|effect", tex)


def test_a_pooled_figure_and_its_spread_are_two_numbers(tmp_path):
    table = Table("pooled", ["run", "x"], [["a", Mean(Metric("x", {}, 0.333), 0.021, 3)]])
    write_folder(Report("title", [Section("section", [table])]), tmp_path, [])
    [row] = rows_of(tmp_path / "table-pooled.csv")
    assert (row["x"], row["x sd"], row["x runs"]) == ("0.333", "0.021", "3")


def test_an_incomplete_run_has_the_same_names_and_says_so_in_every_file(tmp_path):
    blocks = [Table(caption, ["a"], [["1"]]) for caption in ("../By group", "By group", "漢")]
    section = Section("Results", [*blocks, HeatMap("Map", ["a"], ["b"], [[0.5]])])
    write_folder(Report("title", [marked_incomplete(section)]), tmp_path, [])
    stems = {file.stem for file in tmp_path.glob("[pt]*")}
    assert stems == {"table-by-group", "table-by-group-2", "table-results", "plot-map"}
    assert all(b"INCOMPLETE RUN" in file.read_bytes() for file in tmp_path.glob("[pt]*") if file.suffix != ".pdf")


def test_a_plot_is_the_same_file_each_time_and_missing_characters_are_named(tmp_path, caplog):
    report = Report("title", [Section("section", [HeatMap("map", ["漢"], ["b"], [[0.5]])])])
    for name in ("first", "second"):
        write_folder(report, tmp_path / name, [])
    assert all(f.read_bytes() == (tmp_path / "second" / f.name).read_bytes() for f in (tmp_path / "first").iterdir())
    assert "plot-map.pdf lacks some characters" in caplog.text
