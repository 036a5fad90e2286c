"""What ./dev gpu runs once it has built runtime/: the suite, the Python tests and the benchmark."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parent.parent
TARGET_SHARE = 0.7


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
    # The benchmark's 256 experts must divide evenly.
    print_timings(build / "bin" / "tokenyard-bench-ep-cuda", max(2, 1 << gpus.bit_length() - 1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
