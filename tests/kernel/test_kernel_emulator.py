"""CUDA kernels with no GPU: compiled by nvcc, and run on fibers."""

import json
import re
import shlex
import subprocess

import pytest
from kernel_lab import ROOT, desk_for

# Each thread takes its value from the block's other end, and its shift from another lane.
MIRRORED = """#include "task.h"
__global__ void apply(int columns, const T* x, const T* shift, T* y) {
  extern __shared__ float row[];
  const int own = threadIdx.x, other = 127 - own;
  row[other] = other < columns ? x[blockIdx.x * columns + other] : 0;
  __syncthreads();
  const float held = (own ^ 5) < columns ? shift[own ^ 5] : 0;
  const float added = __shfl_xor_sync(~0U, held, 5);
  if (own < columns) y[blockIdx.x * columns + own] = row[own] * row[own] + added;
}
void kernel(int rows, int columns, const T* x, const T* shift, T* y, cudaStream_t stream) {
  apply<<<rows, 128, 512, stream>>>(columns, x, shift, y);
}
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with desk_for(tmp_path_factory.mktemp("emulator"), target="cuda", emulate=True) as opened:
        yield opened


def planted(source, old, new):
    assert old in source
    return source.replace(old, new)


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("apply", "apply", r"right, \d+ registers, 0 bytes spilled$"),
        ("__syncthreads();", "", "wrong"),
        ("512, stream", "512", "refused.*another stream"),
        full("128, 512", "128, 500", "crashed.*heap-buffer-overflow, WRITE of size 4, at line 5"),
        full("other < columns ?", "true ?", "crashed.*outside its arrays"),
        full("512, stream", "65536, stream", "crashed.*cudaFuncSetAttribute"),
        full("added = ", "added = own % 2 ? __syncthreads_or(1) : ", "crashed.*not all lanes"),
        full("__syncthreads();", 'asm volatile("bar.sync 1, 128;");', "not checked.*named barrier"),
        full("__syncthreads();", "__syncthreads(); __nanosleep(1);", "not checked.*__nanosleep"),
    ],
)
def test_a_small_kernel(desk, old, new, pattern):
    answer = desk.judge(planted(MIRRORED, old, new))
    assert re.match(pattern, answer, re.DOTALL), answer


@pytest.mark.full
def test_a_timer_that_disagrees_with_the_referee_is_refused(optimised, tmp_path):
    """The emulator's events show no time at all, as those of a kernel that had tampered would."""
    found = optimised.json("kernel relu --target cuda --emulate --shape rows=8 --out out")
    harness = tmp_path / found["harness"]
    command = re.search(r"make -C .*", (tmp_path / found["report"]).read_text())[0]
    subprocess.run([*shlex.split(command), "-j2"], cwd=tmp_path, check=True)

    def referee(*words):
        result = subprocess.run(["build/referee", *words], cwd=harness, capture_output=True)
        return json.loads(result.stdout)

    assert "than the GPU's events show" in referee("timing=0.01", "build/emulated")["reason"]
    assert referee("--", "env", "build/emulated")["verdict"] == "right"  # As under a profiler.


@pytest.mark.full
def test_bugs_in_the_tensor_core_gemm_are_caught(tmp_path):
    source = (ROOT / "kernels/cuda/gemm_sm80.cu").read_text()
    with desk_for(tmp_path, "gemm", target="cuda", emulate=True, arch=80) as desk:
        assert "Candidate 1: right" in desk.opening
        for old, new, verdict in [
            ("__syncthreads();  // The next", "// The next", "wrong"),
            ("        cp_async_wait<kStages - 2>();", "cp_async_wait<kStages - 1>();", "wrong"),
            ("if (row < m && column < n)", "if (column < n)", "crashed"),
        ]:
            assert desk.judge(planted(source, old, new)).startswith(verdict)


@pytest.mark.full
@pytest.mark.parametrize("task", ["gemm-transposed", "moe", "swiglu", "gelu", "softmax", "rmsnorm"])
def test_each_shipped_kernel_is_right_and_has_no_speed(optimised, task):
    found = optimised.json(f"kernel {task} --target cuda --emulate --arch 80 --out out")
    assert (found["verdict"], found["spill_bytes"]) == ("right", 0)
    assert (found["ms"], found["gflops"], found["gb_per_s"], found["peers"]) == (
        None,
        None,
        None,
        {},
    )


@pytest.mark.full
@pytest.mark.parametrize("task", ["gemm", "gemm-transposed"])
def test_hoppers_gemm_compiles_and_is_not_checked(optimised, task):
    result = optimised.run(
        f"kernel {task} --target cuda --emulate --start gemm_sm90a --out out --json", status=1
    )
    found = json.loads(result.stdout)
    assert (found["verdict"], found["spill_bytes"]) == ("not checked", 0)
    assert found["registers"] == 168  # What the warpgroups deal out between them.
    assert "is not emulated" in found["steps"][0]["fault"]
