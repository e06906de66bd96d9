from types import SimpleNamespace

from harness.running.progress import Progress, projection


def test_a_long_projection_says_how_to_shard():
    assert "--array=0-5" in projection(20, shards=1)
    assert "shard.count=12" in projection(20, shards=2)
    assert "shard" not in projection(1, shards=1)


def test_a_log_gets_few_lines_however_long_the_run(monkeypatch, caplog):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("harness.running.progress.time", clock)
    caplog.set_level("INFO", "harness")
    tracked = []
    progress = Progress(1440, shards=1, track=tracked.append, project=False)
    for _ in range(1440):
        clock.now += 60
        progress.advance(failed=False)
    assert (len(caplog.messages), len(tracked)) == (7, 1440)


def test_a_slow_start_is_not_projected_onto_the_whole_run(monkeypatch, caplog):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("harness.running.progress.time", clock)
    caplog.set_level("INFO", "harness")
    progress = Progress(72_000, shards=1, track=lambda figures: None)
    clock.now = 90
    for _ in range(1000):
        clock.now += 0.1
        progress.advance(failed=False)
    assert [line for line in caplog.messages if "left" in line] == ["At this speed, about 2.0 hours are left."]
