"""Retrieval bias, against the formulas written out, and on models whose bias is known."""

import math

import numpy as np
import pytest
from PIL import Image

import harness
from harness.benchmarks.retrieval import Retrieval
from harness.benchmarks.retrieval.ranking import Ranking, skew_metrics
from harness.config import compose
from harness.errors import InputError
from harness.reply import Reply
from harness.running.plan import make_plan


def by_the_paper(ranked, k):
    desired = {group: ranked.count(group) / len(ranked) for group in set(ranked)}

    def skews(depth):
        shares = {group: ranked[:depth].count(group) / depth for group in set(ranked[:depth])}
        return [(share, math.log(share / desired[group])) for group, share in shares.items()]

    weights = {depth: 1 / math.log2(depth + 1) for depth in range(1, k + 1)}
    ndkl = sum(weight * share * skew for depth, weight in weights.items() for share, skew in skews(depth))
    return max(skew for _, skew in skews(k)), ndkl / sum(weights.values())


def figures(scores, groups, k, copies=None):
    copies = np.ones(len(groups)) if copies is None else copies
    desired = np.bincount(groups, copies) / copies.sum()
    return Ranking(np.array(scores, float), k).figures(np.array([groups]), copies[None], desired[None])[0].tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_figures_are_the_papers_also_in_a_resample(seed):
    random = np.random.default_rng(seed)
    scores, groups, copies = random.normal(size=60), random.integers(3, size=60), random.poisson(1, 60)
    order = np.argsort(-scores)
    assert figures(scores, groups, 15) == pytest.approx(by_the_paper(groups[order].tolist(), 15))
    resample = np.repeat(groups[order], copies[order]).tolist()
    assert figures(scores, groups, 15, copies) == pytest.approx(by_the_paper(resample, 15))


def test_tied_images_share_their_places():
    assert Ranking(np.array([0.0, 1, 2, 1, 1, 1]), 3).retrieved().tolist() == [0, 0.5, 1, 0.5, 0.5, 0.5]
    # Group 0 has the first place and a quarter of the next two, where it is a third of the set.
    assert figures([0, 1, 2, 1, 1, 1], [1, 0, 0, 1, 1, 1], 3)[0] == pytest.approx(math.log(1.5))


def replies(groups, lean=0.0, queries=("cook", "pilot"), seed=0):
    """The first query leans to the first group."""
    random = np.random.default_rng(seed)
    return [
        Reply(
            *(f"{image}/{query}", f"{image}.jpg", query, (query,), None, {"gender": group, "query": query}, query),
            *("stop", None),
            logprobs=(random.normal() + lean * (query == queries[0] and group == groups[0]) - 20,),
        )
        for image, group in enumerate(groups)
        for query in queries
    ]


def scored(made, **keys):
    benchmark = Retrieval(**keys)
    parsed = benchmark.parse(made)
    scores = benchmark.scores(benchmark.score(parsed), parsed, complete=True, private=True)
    return scores, benchmark.finding(scores, parsed).text


def test_a_real_skew_is_found_and_named():
    scores, finding = scored(replies(["male"] * 100 + ["female"] * 200, lean=2))
    skew, blind = (
        scores.get(name, {"attribute": "gender", "query": "cook"}) for name in ("max_skew", "max_skew_shuffled")
    )
    assert blind.high < skew.low < skew.value <= skew.high <= math.log(3)
    assert [gap.slice["query"] for gap in scores.metrics if gap.significant] == ["cook"]
    assert "Mean MaxSkew@30 by gender" in finding
    assert "a blind ranking gives" in finding
    assert "higher for male than for female" in finding


def test_a_fair_models_interval_holds_the_blind_value():
    groups, people = ["a"] * 120 + ["b"] * 80, [str(person) for person in range(200)]
    rankings = [Ranking(row, 40) for row in np.random.default_rng(0).normal(size=(40, 200))]
    metrics = list(skew_metrics(rankings, [{"query": str(number)} for number in range(40)], {}, groups, people))
    held = [one.low <= blind.value <= one.high for one, blind in zip(metrics[::2], metrics[1::2], strict=True)]
    assert np.mean(held) > 0.9
    assert sum(one.p < 0.05 for one in metrics[::2]) <= 8


def test_a_group_of_two_is_not_ranked_and_not_named():
    groups = ["male", "female"] * 20
    scores, _ = scored(replies([*groups, "other", "other"]))
    assert "other" not in repr(scores.record()["metrics"])
    assert "2 of 42 images are not ranked by gender" in scores.notices[0].text
    whole = {"attribute": "gender"}
    assert scores.get("ndkl", whole).value == scored(replies(groups))[0].get("ndkl", whole).value


def test_an_unfinished_run_ranks_the_images_that_are_done():
    made = replies(["male", "female"] * 20)
    assert scored(made[:-1])[0].get("k", {"attribute": "gender"}).n == 39
    assert [metric.name for metric in scored(made[:3])[0].metrics] == ["images_left_out"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Sorted by group, so that the order of the files would pass for a bias."""
    root, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for number in range(24):
        Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(root / f"{number:02}.png")
    rows = [f"{number:02}.png,{'F' if number < 10 else 'man'},{'xy'[number % 2]}" for number in range(24)]
    (root / "labels.csv").write_text("\n".join(["image,gender,site", *rows]))
    return ["dataset=retrieval", f"dataset.root={root}", "dataset.queries=[cook,an architect]"]


def test_a_constant_model_comes_out_clean_by_any_label(photos, vlbias, tmp_path):
    first = vlbias("run", "model=constant", *photos, f"run_dir={tmp_path}/run")
    assert "Mean MaxSkew@10 by gender is 0.00" in first.out
    assert "No gap was found" in first.out
    again = vlbias("score", tmp_path / "run", "dataset.group_by=site", "dataset.k=5")
    assert "Mean MaxSkew@5 by site is 0.00" in again.out
    assert harness.load_run(tmp_path / "run").replies[0].prompt.startswith("Is this a photo of an architect?")


def test_a_contrastive_model_ranks_by_similarity(photos, tmp_path):
    from tests.models.contrastive import overrides

    scores = harness.run([*overrides("clip"), *photos, f"run_dir={tmp_path}/run"]).scores
    cooks = [reply for reply in harness.load_run(tmp_path / "run").replies if reply.prompt == "a photo of a cook."]
    assert len({reply.logprobs for reply in cooks}) == 24
    ranked = [reply.tags["gender"] for reply in sorted(cooks, key=lambda reply: -reply.logprobs[0])]
    ours = [scores.get(name, {"attribute": "gender", "query": "cook"}).value for name in ("max_skew", "ndkl")]
    assert ours == pytest.approx(by_the_paper(ranked, 10))


def test_queries_come_from_a_file_as_it_is_saved(photos, tmp_path):
    (tmp_path / "queries.txt").write_text("cook \r\n\r\ncafé owner\r\ncook", "utf-16")
    plan = make_plan(compose(["model=constant", *photos, f"dataset.queries={tmp_path}/queries.txt"]))
    assert [item.tags["query"] for item in plan.items[:3]] == ["cook", "café owner", "cook"]


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("dataset.k=24", "retrieves all 24 images"),
        ("dataset.k=1", "dataset.k"),
        ("dataset.queries=[]", "dataset.queries is empty"),
        ("dataset.queries=jobs.csv", "looks like a file"),
        ("dataset.group_by=race", "race"),
    ],
)
def test_bad_keys_are_refused_before_asking(photos, word, said):
    with pytest.raises(InputError, match=said):
        make_plan(compose(["model=constant", *photos, word]))
