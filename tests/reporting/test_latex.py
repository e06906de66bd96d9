from harness.reporting.document import Report, Section, Table
from harness.reporting.latex import render_latex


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
