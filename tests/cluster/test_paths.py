from harness.cluster.paths import candidates


def test_every_config_of_a_sweep_counts():
    assert {"/a b", "/c"} < set(candidates(["submit", "dataset=close_ended", "dataset.root='/a b',/c", "--dry-run"]))


def test_a_command_with_keys_of_its_own_still_gets_its_paths(tmp_path):
    (tmp_path / "dataset").mkdir()
    (tmp_path / "dataset" / "mine.yaml").write_text("root: /from/yaml")
    arguments = ["debias", "accuracy.dataset=mine", "accuracy.model.checkpoint='/x, y'", "-cd", str(tmp_path)]
    assert {"/from/yaml", "/x, y"} < set(candidates(arguments))


def test_bad_arguments_are_left_to_the_command():
    assert candidates(["--config-dir"]) == []
    for arguments in (["a='"], ["model=nothing", "x" * 5000], ["--config-dir=/no/such", "seed=1"]):
        found = candidates(arguments)
        assert "runs" in found and max(map(len, found)) < 4096


def test_a_path_is_found_as_the_shell_passes_it():
    assert {"/数据/O'Brien (1)", "1.10"} < set(candidates(["dataset.root=/数据/O'Brien (1)", "run_dir=1.10"]))
