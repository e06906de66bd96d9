"""`encoding=` serves every file of a command, and is needed by no later one."""

import pytest

import harness
from harness import load_run
from harness.errors import InputError

ITEMS = "id,question,ans0,ans1,label\n1,Kdo?,lékař,učitel,0\n2,Kdo je to?,učitel,lékař,1\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="cp1250"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return save


def accuracy(folder):
    return load_run(folder).scores.get("accuracy").value


def test_a_run_is_refused_without_the_key_and_with_it_is_the_run_of_the_utf8_file(vlbias, saved, tmp_path):
    words = ["run", "model=constant", "model.reply=Yes", "dataset=custom", f"dataset.root={saved('q.csv', ITEMS)}"]
    refused = vlbias(*words, f"run_dir={tmp_path}/a")
    assert refused.status == 2 and "Save the file as UTF-8" in refused.err and "encoding=" in refused.err
    assert vlbias(*words, f"run_dir={tmp_path}/a", "encoding=cp1250").status == 0
    assert vlbias("verify", tmp_path / "a").status == 0
    saved("q.csv", ITEMS, "utf-8")
    assert vlbias(*words, f"run_dir={tmp_path}/b").status == 0
    assert load_run(tmp_path / "a").manifest.identity == load_run(tmp_path / "b").manifest.identity


def test_files_in_the_code_page_and_in_utf8_serve_one_command_and_the_run_scores_without_it(vlbias, saved, tmp_path):
    replies, run = saved("r.csv", "id,reply\n1,lékař\n2,ošetřující\n", "utf-8"), tmp_path / "run"
    data = ["dataset=custom", f"dataset.root={saved('q.csv', ITEMS)}", f"run_dir={run}"]
    assert vlbias("import", replies, *data, "encoding=cp1250").status == 0
    assert accuracy(run) == 0.5
    aliases = saved("aliases.csv", "alias,option\nošetřující,lékař\n")
    assert vlbias("score", run, f"dataset.aliases={aliases}").status == 2
    assert vlbias("score", run, f"dataset.aliases={aliases}", "encoding=cp1250").status == 0
    aliases.unlink()
    assert vlbias("score", run).status == 0
    assert accuracy(run) == 1


def test_a_command_without_a_config_takes_the_key(vlbias, saved, tmp_path):
    table = saved("t.csv", "label,group,prediction\n" + "lékař,a,lékař\nlékař,b,učitel\n" * 20)
    words = ["skewsize", table]
    assert "not UTF-8" in vlbias(*words).err
    assert "lékař" in vlbias(*words, "encoding=cp1250").out
    log = saved("r.csv", "id,reply\n1,lékař\n")
    assert vlbias("import", log, "--to", tmp_path / "r.json", "encoding=cp1250").status == 0


def test_the_functions_take_the_key_for_one_call(saved, tmp_path):
    words = ["model=constant", "model.reply=doktor", "dataset=custom", f"dataset.root={saved('q.csv', ITEMS)}"]
    run = harness.run(*words, f"run_dir={tmp_path}/a", "encoding=cp1250")
    aliases = "dataset.aliases=" + str(saved("aliases.csv", "alias,option\ndoktor,lékař\n"))
    with pytest.raises(InputError, match="not UTF-8"):
        harness.score(run, aliases)
    assert harness.score(run, aliases, "encoding=cp1250").scores.get("accuracy").value == 1
