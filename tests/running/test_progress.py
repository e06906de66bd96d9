from harness.running.progress import projection


def test_a_long_projection_says_how_to_shard():
    assert "--array=0-5" in projection(20, shards=1)
    assert "shard.count=12" in projection(20, shards=2)
    assert "shard" not in projection(1, shards=1)
