from harness.store.replies import read_replies


def test_a_local_model_that_never_stops_thinking_is_stopped_early(vlbias, tmp_path):
    command = ("run", "model=constant", "model.reply='<think>Let me see'", "protocol.max_new_tokens=16")
    for _ in range(2):  # asking again changes nothing
        result = vlbias(*command, f"run_dir={tmp_path / 'run'}")
        assert result.status == 2
        assert "protocol.max_new_tokens, which is 16" in result.err
        assert "+model.chat_template_kwargs.enable_thinking=false" in result.err
        assert len(read_replies(tmp_path / "run")) == 9
    assert not (tmp_path / "run" / "scores.json").exists()


def test_a_model_that_ends_its_thinking_is_left_alone(vlbias):
    assert vlbias("run", "model=constant", "model.reply='<think>Let me see</think>Yes'").status == 0
