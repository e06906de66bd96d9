from harness.benchmarks.open_ended.scoring import compound


def test_the_score_is_the_one_in_vaders_readme():
    assert compound("VADER is smart, handsome, and funny.") == 0.8316


def test_only_the_start_of_a_megabyte_is_scored():
    assert compound("good " + "table " * 200_000 + "awful horrible") == compound("good") > 0
