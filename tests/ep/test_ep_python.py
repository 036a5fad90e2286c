"""tokenyard.ep on NumPy arrays, with ranks as threads."""

import gc
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from launchers import MPIRUN, run, run_as_torchrun_does

import tokenyard
from tokenyard import ep

SIZES = {"experts": 6, "top_k": 2, "hidden": 200, "dtype": np.float32, "max_tokens": 8}


def on_ranks(ranks, body, **options):
    def work(world):
        with ep.Group(**SIZES | options, world=world, timeout=20) as group:
            return body(group)

    with ThreadPoolExecutor(ranks) as pool:
        return list(pool.map(work, ep.thread_worlds(ranks)))


def batch(rank, tokens=5):
    random = np.random.default_rng(rank)
    x = random.normal(size=(tokens, 200)).astype(np.float32)
    return x, random.integers(-1, 6, (tokens, 2)), random.random((tokens, 2))


def expected(x, ids, weights):
    """Expert e multiplies by e + 1."""
    return x * (weights * (ids + 1)).sum(1, keepdims=True)


@pytest.fixture
def group():
    with ep.Group(**SIZES, heap_bytes=8192) as alone:
        yield alone


@pytest.mark.parametrize("placement", [None, [[5, 0], [], [0, 1, 2, 3, 4]]])
def test_expert_major_rows_come_by_expert_and_go_back_weighted(placement):
    def body(group):
        x, ids, weights = batch(group.rank, tokens=4 * group.rank)
        handle = group.route(ids, weights)
        rows = handle.dispatch(x)
        assert len(rows) == handle.rows == handle.offsets[-1]
        for row, (source, token, choice), local, weight in zip(
            rows, handle.origins, handle.experts, handle.weights, strict=True
        ):
            theirs = [array[token] for array in batch(source, tokens=4 * source)]
            assert (row == theirs[0]).all()
            assert group.local_experts[local] == theirs[1][choice]
            assert weight == np.float32(theirs[2][choice])
        for i, expert in enumerate(group.local_experts):
            rows[handle.offsets[i] : handle.offsets[i + 1]] *= expert + 1
        np.testing.assert_allclose(handle.combine(rows), expected(x, ids, weights), rtol=1e-5)

    on_ranks(3, body, placement=placement)


def test_rank_major_rows_in_the_heap_with_two_exchanges_under_way():
    def body(group):
        batches = [batch(group.rank + 2 * i) for i in range(2)]
        handles = [group.route(*each[1:], layout="rank_major", capacity=10) for each in batches]
        sent = [h.dispatch_send(each[0]) for h, each in zip(handles, batches, strict=True)]
        buffers = [group.empty((10, 200), np.float32) for _ in sent]
        for pending, rows, handle in zip(sent, buffers, handles, strict=True):
            assert pending.complete(out=rows) is rows
            factors = np.array(group.local_experts)[handle.experts] + 1
            rows *= (handle.weights * factors).sum(1, keepdims=True)
        sent = [h.combine_send(rows) for h, rows in zip(handles, buffers, strict=True)]
        for pending, each in zip(sent, batches, strict=True):
            np.testing.assert_allclose(pending.complete(), expected(*each), rtol=1e-5)

    on_ranks(2, body, heap_bytes=1 << 14)


def test_fp8_rows_have_a_scale_for_each_128_values_and_can_be_sent_on(group):
    x = batch(0)[0]
    handle = group.route(np.tile([0, -1], (5, 1)))
    rows = handle.dispatch(x, fp8=True)
    largest = np.stack([abs(x[:, :128]).max(1), abs(x[:, 128:]).max(1)], 1)
    np.testing.assert_array_equal(rows.scales, largest / 448)
    assert (rows.values & 0x7F).max(1).tolist() == [0x7E] * 5
    np.testing.assert_equal(handle.dispatch(rows), rows)


def test_views_and_other_dlpack_arrays_are_read(group):
    class Foreign:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    wide = np.arange(4000, dtype=np.float16).reshape(5, 800) % 1000
    handle = group.route(Foreign(np.tile(np.int16([3, -1]), (5, 1))))
    for view in wide[:, 7:90], wide[::-1, ::4], wide.T[:5], np.broadcast_to(wide[0, :9], (5, 9)):
        np.testing.assert_array_equal(handle.dispatch(view), view)
    out = np.zeros((5, 800), np.float16)
    handle.dispatch(Foreign(wide[:, :50]), out=Foreign(out[:, 100:150]))
    np.testing.assert_array_equal(out[:, 100:150], wide[:, :50])
    assert not out[:, 150:].any()


def test_a_refused_batch_is_an_error_on_every_rank_and_the_group_goes_on():
    def body(group):
        x, ids, _ = batch(group.rank, tokens=8 + group.rank)
        with pytest.raises(ep.RefusedError, match="batch of 9 tokens") as caught:
            group.route(ids).dispatch(x)
        assert pickle.loads(pickle.dumps(caught.value)).rank == 1
        handle = group.route(np.full((1, 2), 5))
        np.testing.assert_array_equal(handle.combine(handle.dispatch(x[:1])), 2 * x[:1])

    on_ranks(2, body)


def test_a_rank_that_leaves_is_named():
    def body(group):
        if group.rank == 0:
            with pytest.raises(ep.PeerLostError, match="rank 1 has left") as caught:
                group.route(batch(0)[1]).dispatch(batch(0)[0])
            return caught.value.rank
        return None

    assert on_ranks(2, body) == [1, None]


def test_mistakes_are_named_and_do_no_harm(group):
    x, ids, weights = batch(0)
    handle = group.route(ids, weights)
    frozen = np.broadcast_to(x[0], (10, 200))
    mistakes = {
        "ids are float64": lambda: group.route(weights, ids),
        r"must be \[5, 2\] of int64": lambda: group.route(ids[:, :1]),
        r"must be \[5, 2\] of float32": lambda: group.route(ids, weights[:3]),
        "a list is not an array": lambda: group.route([[0, 1]]),
        "layout is 'ragged'": lambda: group.route(ids, layout="ragged"),
        "capacity is -1": lambda: group.route(ids, capacity=-1),
        "type is not float32": lambda: handle.dispatch(x.astype(np.float64)),
        "3 dimensions": lambda: handle.dispatch(x[None]),
        "has 4 rows": lambda: handle.dispatch(x[:4]),
        "has 10 rows": lambda: handle.dispatch(frozen),
        "room for 200 f32": lambda: handle.dispatch(np.tile(x, 2)),
        "read-only": lambda: handle.dispatch(x, out=frozen),
        "side by side": lambda: handle.dispatch(x, out=np.empty((200, 10), np.float32).T),
        "heap has 8192 left": lambda: group.empty((100, 100), np.float32),
        "dtype is 'int8'": lambda: ep.Group(**SIZES | {"dtype": np.int8}),
        "hidden is -1": lambda: ep.Group(**SIZES | {"hidden": -1}),
        "2 lists, for 1 ranks": lambda: ep.Group(**SIZES, placement=[[0], [1]]),
        "expert 0 to no rank": lambda: ep.Group(**SIZES, placement=[[]]),
        "not a set of ranks": lambda: ep.Group(**SIZES, world=2),
    }
    for complaint, mistake in mistakes.items():
        with pytest.raises(tokenyard.Error, match=complaint):
            mistake()
    sums = (weights * (ids >= 0)).sum(1, keepdims=True)
    np.testing.assert_allclose(handle.combine(handle.dispatch(x)), x * sums, rtol=1e-5)


def test_the_heap_outlives_its_group_and_handles_do_not():
    with ep.Group(**SIZES, heap_bytes=4096) as group:
        assert group.empty((0, 4), np.float32).shape == (0, 4)
        kept, handle = group.empty((4, 4), "f16"), group.route(batch(0)[1])
    del group
    gc.collect()
    kept[:] = 3
    assert kept.dtype == np.float16
    assert kept.sum() == 48
    with pytest.raises(tokenyard.Error, match="closed"):
        handle.dispatch(batch(0)[0])


def test_the_size_of_the_buffers_can_be_asked_beforehand():
    sizes = SIZES | {"max_tokens": 4096}
    for mode in ("low_latency", "high_throughput"):
        found = on_ranks(2, lambda group: group.buffer_bytes, mode=mode, max_tokens=4096)
        assert found == [ep.buffer_size(ranks=2, mode=mode, **sizes).group] * 2
    assert 8 * found[0] < ep.buffer_size(ranks=2, mode="low_latency", **sizes).group


def test_the_example_runs_under_both_launchers(root):
    command = [sys.executable, root / "examples" / "ep" / "layer.py"]
    outputs = [run(*MPIRUN, "-n", 3, *command)]
    outputs.append("".join(text for _, text in run_as_torchrun_does([command] * 3)))
    for output in outputs:
        assert sorted(re.findall(r"rank (\d) of 3: .*? agree", output)) == ["0", "1", "2"], output
