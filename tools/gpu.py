"""What ./dev gpu runs once it has built runtime/: the suite, the Python tests and the benchmark."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

import torch

ROOT = Path(__file__).resolve().parent.parent
TARGET_SHARE = 0.7
GEMM_KINDS = "", "-transposed", "-batched", "-skinny"


def passes(*command: str | Path, **environment: str) -> bool:
    print("$", *command, flush=True)
    return subprocess.run(command, env=os.environ | environment).returncode == 0


def stage_package(build: Path) -> Path:
    """The runtime's packages without tokenyard._core, which needs the command's libraries."""
    package = build / "staged" / "tokenyard"
    shutil.rmtree(package, ignore_errors=True)
    for name in "ep", "fourier", "moe":
        shutil.copytree(ROOT / "python" / "tokenyard" / name, package / name)
    shutil.copy(ROOT / "python" / "tokenyard" / "_errors.py", package)
    (package / "__init__.py").write_text("from tokenyard._errors import Error\n")
    for module in build.glob("python/*/_*.so"):
        shutil.copy(module, package)
    return package.parent


def print_timings(program: Path, ranks: int) -> None:
    print(f"\n{ranks} ranks; the target is {TARGET_SHARE:.0%} of a plain copy's speed")
    for layout, name in enumerate(["expert-major", "rank-major"]):
        for tokens in (1, 32, 128, 4096):
            flags = f"--threads {ranks} --layout {layout} --tokens {tokens}".split()
            found = json.loads(subprocess.check_output([program, *flags]))
            ours, heap, copy = found["ours"], found["heap"], found["copy"]
            print(
                f"  {found['device']}, {name:<12} {tokens:>4} tokens: {ours:8.1f} us, "
                f"{copy / ours:4.0%}; from the heap {heap:8.1f} us, {copy / heap:4.0%}"
            )


def tune_kernels(build: Path) -> bool:
    """Each shipped kernel alone, so that none stands in for another that is wrong."""
    command = shutil.which("tokenyard") or ROOT / "build" / "release" / "bin" / "tokenyard"
    if not Path(command).exists():
        print("\nThe kernel lab is left out: install the wheel of ./dev wheel, and nvidia-cutlass")
        return True
    flags = ["--target", "cuda", "--max-time", "30", "--python", sys.executable, "--json"]
    flags += [] if shutil.which("bwrap") else ["--no-confine"]
    gemms = ["gemm_sm80", *(["gemm_sm90a"] if torch.cuda.get_device_capability() == (9, 0) else [])]
    runs = [(f"gemm{kind}", gemm, "torch", 0.8) for kind in GEMM_KINDS for gemm in gemms]
    runs += [(task, "activation", "copy", 0.85) for task in ("silu", "gelu", "swiglu")]
    runs += [(task, task, "torch", 0) for task in ("moe", "softmax", "rmsnorm")]
    speeds = []
    for task, start, peer, target in runs:
        words = [command, "kernel", task, "--start", start, *flags, "--out", build / task / start]
        result = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True)
        found = json.loads(result.stdout)["peers"][peer] if result.returncode == 0 else {}
        if not found.get("speedup"):
            print(f"{task} from {start} failed:", found or result.stdout[-3000:])
            continue
        speeds.append(found["speedup"])
        missed = f", which misses {target}" if speeds[-1] < target else ""
        print(f"{task} from {start}: {speeds[-1]:.2f} of the speed of {peer}{missed}", flush=True)
    if speeds:
        print(f"Geometric mean {geometric_mean(speeds):.2f}, median {median(speeds):.2f}")
    return len(speeds) == len(runs)


def main() -> int:
    build = Path(sys.argv[1])
    suite = build / "bin" / "ep_suite_cuda"
    gpus = torch.cuda.device_count()
    one_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--no-python"]
    pytest = [sys.executable, "-m", "pytest", "--noconftest", "-p", "no:cacheprovider"]

    results = [passes(suite, "--threads", n, CUDA_VISIBLE_DEVICES=one_gpu) for n in "124"]
    soak = ["--threads", "2", "--rounds", "100000", "soak", "large_rows"]
    results.append(passes(suite, *soak, CUDA_VISIBLE_DEVICES=one_gpu))
    if gpus > 1:
        results.append(passes(*torchrun, f"--nproc-per-node={gpus}", suite))
    moe_suite = build / "bin" / "moe_suite_cuda"
    results.append(passes(moe_suite, "--threads", "3", CUDA_VISIBLE_DEVICES=one_gpu))
    results.append(passes(*torchrun, "--nproc-per-node=3", moe_suite))  # Through CUDA IPC.
    names = "ep/test_ep_torch.py", "moe/test_moe_experts.py", "moe/test_moe_loading.py"
    results.append(passes(build / "bin" / "fourier_suite_cuda", "--threads", "1"))
    tests = [ROOT / "tests" / name for name in (*names, "fourier/test_fourier_adapter.py")]
    results.append(passes(*pytest, *tests, PYTHONPATH=str(stage_package(build))))
    if not all(results):
        print(f"gpu: {results.count(False)} of {len(results)} runs failed")
        return 1
    print(
        subprocess.check_output(
            [build / "bin" / "tokenyard-bench-device-cuda", "0", "10"], text=True
        )
    )
    # The benchmark's 256 experts must divide evenly.
    print_timings(build / "bin" / "tokenyard-bench-ep-cuda", max(2, 1 << gpus.bit_length() - 1))
    return 0 if tune_kernels(build) else 1


if __name__ == "__main__":
    sys.exit(main())
