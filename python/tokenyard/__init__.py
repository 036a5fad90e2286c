"""Plans and simulates GPU fleets that serve large language models.

Each function mirrors a command, and takes its flags as keywords:

    plan = tokenyard.plan(model="llama-3.1-70b", gpu="h100", request_rate=20, ttft=2000, tpot=50)
    print(plan.best.gpus, plan.best.requests.ttft_ms.max())
"""

import importlib.util
import os
import typing

from tokenyard import _core
from tokenyard._accuracy import (
    Accuracy,
    Calibration,
    CrossValidation,
    KernelAccuracy,
    PredictedRun,
    Predictions,
    Score,
    Validation,
)
from tokenyard._benchmarks import (
    EpBench,
    EpTiming,
    LayerTiming,
    MoeBench,
    StrategyTiming,
    SweepCase,
)
from tokenyard._columns import Requests, RunColumns
from tokenyard._commands import (
    admin,
    bench_device,
    bench_ep,
    bench_memory,
    bench_models,
    bench_moe,
    bench_report,
    build_policy,
    calibrate,
    catalog,
    check_policy,
    design,
    export,
    forecast,
    inspect,
    kernel,
    new_policy,
    plan,
    replay,
    simulate,
    validate,
)
from tokenyard._designing import (
    Ablation,
    Design,
    DesignCandidate,
    DesignCosts,
    DesignScore,
    DesignTest,
    Diagnosis,
    RequestGroup,
)
from tokenyard._devices import (
    BatchFit,
    BatchLimit,
    BatchPoint,
    DeviceBench,
    MemoryFit,
    MemoryProjection,
    MemoryTrend,
    ModelCase,
    ModelsBench,
    ModelsDevice,
    PaperStep,
    ProductTiming,
    YearPoint,
)
from tokenyard._errors import Error, InfeasibleError
from tokenyard._exporting import Export, Message, TrainingLayer
from tokenyard._gateway import GatewayBackend, GatewayStatus, SeatedPolicy, SeatTraffic
from tokenyard._inspection import (
    Catalog,
    Fit,
    GraphInspection,
    GraphLayer,
    Inspection,
    Tensor,
    Weight,
)
from tokenyard._kernels import Kernel, KernelPeer, KernelStep
from tokenyard._planning import (
    BestCandidate,
    Candidate,
    FrontierPoint,
    Margin,
    Plan,
    PoolComparison,
    Sustained,
)
from tokenyard._policies import PolicyCheck, PolicyFile, Scenario
from tokenyard._records import Result
from tokenyard._replaying import Replay, ReplayedClass
from tokenyard._scaling import Forecast, ForecastScore, ForecastStep, Scaling, ScalingBin
from tokenyard._simulation import (
    ClassMetrics,
    ClientMetrics,
    Comparison,
    FleetRun,
    Layout,
    Metrics,
    PolicyRun,
    Pool,
    Simulation,
)

__all__ = [
    "Ablation",
    "Accuracy",
    "BatchFit",
    "BatchLimit",
    "BatchPoint",
    "BestCandidate",
    "Calibration",
    "Candidate",
    "Catalog",
    "ClassMetrics",
    "ClientMetrics",
    "Comparison",
    "CrossValidation",
    "Design",
    "DesignCandidate",
    "DesignCosts",
    "DesignScore",
    "DesignTest",
    "DeviceBench",
    "Diagnosis",
    "EpBench",
    "EpTiming",
    "Error",
    "Export",
    "Fit",
    "FleetRun",
    "Forecast",
    "ForecastScore",
    "ForecastStep",
    "FrontierPoint",
    "GatewayBackend",
    "GatewayStatus",
    "GraphInspection",
    "GraphLayer",
    "InfeasibleError",
    "Inspection",
    "Kernel",
    "KernelAccuracy",
    "KernelPeer",
    "KernelStep",
    "LayerTiming",
    "Layout",
    "Margin",
    "MemoryFit",
    "MemoryProjection",
    "MemoryTrend",
    "Message",
    "Metrics",
    "ModelCase",
    "ModelsBench",
    "ModelsDevice",
    "MoeBench",
    "PaperStep",
    "Plan",
    "PolicyCheck",
    "PolicyFile",
    "PolicyRun",
    "Pool",
    "PoolComparison",
    "PredictedRun",
    "Predictions",
    "ProductTiming",
    "Replay",
    "ReplayedClass",
    "RequestGroup",
    "Requests",
    "Result",
    "RunColumns",
    "Scaling",
    "ScalingBin",
    "Scenario",
    "Score",
    "SeatTraffic",
    "SeatedPolicy",
    "Simulation",
    "StrategyTiming",
    "Sustained",
    "SweepCase",
    "Tensor",
    "TrainingLayer",
    "Validation",
    "Weight",
    "YearPoint",
    "__version__",
    "admin",
    "bench_device",
    "bench_ep",
    "bench_memory",
    "bench_models",
    "bench_moe",
    "bench_report",
    "build_policy",
    "calibrate",
    "catalog",
    "check_policy",
    "design",
    "export",
    "forecast",
    "get_include",
    "inspect",
    "kernel",
    "new_policy",
    "plan",
    "replay",
    "simulate",
    "validate",
]

__version__: str = _core.version

_core.add_package_folder(os.fsencode(os.path.dirname(os.path.dirname(_core.__file__))))

# Its library is loaded only when a policy needs it, and its Python is never imported.
if (_wasmtime := importlib.util.find_spec("wasmtime")) and _wasmtime.origin:
    _core.add_package_folder(os.fsencode(os.path.dirname(os.path.dirname(_wasmtime.origin))))

# Tracebacks and pickles name the classes here, so that they may move between the private modules.
for _name in __all__:
    if _name[0].isupper():
        globals()[_name].__module__ = __name__


def get_include() -> str:
    """The folder to give a C compiler, for `#include <tokenyard/policy.h>`."""
    return os.path.join(os.path.dirname(_core.__file__), "include")


if not typing.TYPE_CHECKING:  # Or type checkers would accept any name.

    def __getattr__(name: str) -> object:
        """Imports the runtime's packages on first use, since two of them bring in PyTorch."""
        if name not in ("ep", "fourier", "moe"):
            raise AttributeError(f"module 'tokenyard' has no attribute {name!r}")
        return importlib.import_module(f"tokenyard.{name}")
