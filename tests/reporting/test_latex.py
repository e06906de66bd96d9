import subprocess

from harness.reporting.document import Report, Section, Table
from harness.reporting.latex import render_latex
from harness.scoring.metrics import Metric, Notice
from harness.scoring.registry import Registry
from tests.tools import require

UNPARSED = Notice("unread", "caution", "50% are unparsed")


def lines(*blocks):
    return render_latex(Report("title", [Section("section", blocks)])).splitlines()


def test_every_special_character_is_escaped_and_only_a_minus_becomes_one():
    table = Table("", ["a", "b", "c"], [["[x]_$#{}~^\n", "gemma-3-4b", "-0.5"]])
    row = r"{[}x{]}\_\$\#\{\}\textasciitilde{}\textasciicircum{}\textbackslash{}n & gemma-3-4b & $-$0.5 \\"
    assert row in lines(table)


def test_no_text_can_leave_its_comment():
    found = lines("one\n\\input{x}\r^^M\\input{y}^^^M")
    assert "input{y}" in "".join(found)
    assert all(line.startswith("%") and "^^" not in line for line in found if line)


def test_the_best_of_a_column_is_bold_by_its_own_direction():
    rows = [
        ["a", Metric("x", {}, 0.7001, 0.6, 0.8, notices=[UNPARSED]), 0.3, -0.1, 1, 0.5],
        ["95% to", 0.8, 0.0, 0.0, 2, None],
        ["b", 0.7, 0.2, 0.3, 3, None],
        ["c", None, 0.9, -0.4, 4, None],
    ]
    better = {"up": "higher", "down": "lower", "gap": "zero", "alone": "higher"}
    table = Table("results", ["", "up", "down", "gap", "n", "alone"], rows, better, ["95% to"], name="Main")
    found = lines(table)
    assert [line for line in found if "textbf" in line] == [
        r"a & \textbf{0.700} {[}0.600, 0.800{]}$^\dagger$ & 0.300 & \textbf{$-$0.100} & 1 & 0.500 \\",
        r"b & \textbf{0.700} & \textbf{0.200} & 0.300 & 3 & -- \\",
    ]
    [caption] = [line for line in found if line.startswith(r"\caption{Section: results. The best")]
    assert r"$\downarrow$: lower is better" in caption and r"\label{tab:main}" in caption


def test_odd_text_and_very_wide_and_long_tables_compile_and_lose_nothing(tmp_path):
    letters = "".join(map(chr, range(0x21, 0x250)))
    odd = [[letters[start : start + 20], "漢字😀 --flag \\input{x} ^^M"] for start in range(0, len(letters), 20)]
    wide = [[f"row{row}x", *(f"{row}.{column:03}" for column in range(60))] for row in range(30)]
    blocks = [
        Table("#%_{ é 漢", ["[a]", "*"], odd),
        Table("wide", ["", *(f"c{column}" for column in range(60))], wide, {"c0": "higher"}),
        Table("long", ["a", "b"], [[f"long{row}x", "word " * 30 + "0.5†"] for row in range(50)], notices=[UNPARSED]),
        Table("empty", ["a"], []),
    ]
    body = render_latex(Report("title", [Section("section", blocks)], registry=Registry.of(terms={"b": "whatitmeans"})))
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{body}\\end{{document}}", encoding="utf-8")
    tex = subprocess.run([require("pdflatex"), "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True)
    log = tex.stdout.decode(errors="replace")
    assert tex.returncode == 0 and "too large" not in log and "Overfull" not in log, log
    words = set(subprocess.check_output([require("pdftotext"), "-raw", tmp_path / "paper.pdf", "-"], text=True).split())
    assert {cell for row in wide for cell in row} | {f"long{row}x" for row in range(50)} <= words
    assert {"(U+6F22", "unparsed", "whatitmeans."} <= words
