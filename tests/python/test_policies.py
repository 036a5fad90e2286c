import pytest

import tokenyard


def test_a_policy_goes_from_a_new_file_to_a_simulation(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = tokenyard.new_policy(tmp_path / "mine.c")
    module = tokenyard.build_policy(source.path, out=tmp_path / "m.wasm")
    check = tokenyard.check_policy(module.path, seed=1)
    assert (check.passed, check.name, check.digest) == (True, "mine", module.digest)
    assert all(each.dispatched == each.requests for each in check.scenarios)
    run = tokenyard.simulate(
        model="llama-3.1-8b", gpu="h100", num_prompts=20, policy=tmp_path / "mine.c"
    )
    assert (run.completed, run.policy) == (20, source.path)


def test_a_failed_check_raises():
    with pytest.raises(tokenyard.Error, match="unknown policy"):
        tokenyard.check_policy("nonesuch")
