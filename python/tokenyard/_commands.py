"""One function for each command. The build writes their stubs: see tools/write_stubs.py."""

import os

from tokenyard._accuracy import Calibration, Validation
from tokenyard._benchmarks import EpBench, MoeBench
from tokenyard._columns import Requests
from tokenyard._designing import Design
from tokenyard._devices import DeviceBench, MemoryProjection, ModelsBench
from tokenyard._exporting import Export
from tokenyard._gateway import GatewayStatus
from tokenyard._inspection import Catalog, GraphInspection, Inspection
from tokenyard._kernels import Kernel
from tokenyard._mirror import Call, mirror, with_this_python
from tokenyard._planning import BestCandidate, Plan
from tokenyard._policies import PolicyCheck, PolicyFile
from tokenyard._records import load
from tokenyard._replaying import Replay
from tokenyard._scaling import Forecast
from tokenyard._simulation import Comparison, PolicyRun, Simulation


@mirror("plan")
def plan(call: Call) -> Plan:
    """Finds the cheapest fleet for a load, or the most that some GPUs can serve.

    Raises InfeasibleError if no fleet meets the objectives.
    """
    reply = call.run(keep_requests=True)
    requests = Requests._from_core(reply.requests[0])
    return reply.to(Plan, best=load(BestCandidate, reply.json["best"], requests=requests))


@mirror("simulate")
def simulate(call: Call, *, keep_requests: bool = True) -> Simulation | Comparison:
    """Runs a trace or generated traffic through a simulated fleet.

    A list of policies or autoscalers, or more than one however given, returns a Comparison. The
    arrays in `requests` take about 170 bytes a request; keep_requests=False leaves them empty.
    """
    reply = call.run(bool(keep_requests))
    runs = reply.json.get("policies", [reply.json])
    requests = [Requests._from_core(each) for each in reply.requests or [{}] * len(runs)]
    choices = call.given.get("policy"), call.given.get("autoscaler")
    if len(runs) == 1 and all(isinstance(each, str | os.PathLike | None) for each in choices):
        return reply.to(Simulation, requests=requests[0])
    pairs = zip(runs, requests, strict=True)
    policies = tuple(load(PolicyRun, run, requests=each) for run, each in pairs)
    return reply.to(Comparison, policies=policies)


@mirror("forecast")
def forecast(call: Call) -> Forecast:
    """Backtests the autoscaler's forecast on a series of request rates."""
    return call.run().to(Forecast)


@mirror("design")
def design(call: Call) -> Design:
    """Designs a routing, priority and scaling policy by experiment, into the folder `out`.

    Raises Error if none meets the requirements; the folder then holds the nearest.
    """
    return call.run().to(Design)


@mirror("kernel")
def kernel(call: Call) -> Kernel:
    """Writes, checks and tunes a kernel for a task, into the folder `out`.

    Raises Error if none is right, or if it cannot be checked here.
    """
    return with_this_python(call).run().to(Kernel)


@mirror("admin")
def admin(call: Call) -> GatewayStatus:
    """Watches or changes a running gateway: admin(["canary", "study"], share=0.2)."""
    return call.run().to(GatewayStatus)


@mirror("replay")
def replay(call: Call) -> Replay:
    """Sends a trace or generated traffic to an OpenAI endpoint, and measures it."""
    return call.run().to(Replay)


@mirror("inspect")
def inspect(call: Call) -> Inspection | GraphInspection:
    """Gives a model's size, and the layouts that fit a GPU or an ONNX file's layers."""
    reply = call.run()
    return reply.to(GraphInspection) if "opset" in reply.json else reply.to(Inspection)


@mirror("export")
def export(call: Call) -> Export:
    """Writes an iteration of training a model as a workload for ASTRA-sim."""
    return call.run().to(Export)


@mirror("validate")
def validate(call: Call) -> Validation:
    """Simulates runs that were measured on real GPUs, and reports the error."""
    return call.run().to(Validation)


@mirror("calibrate")
def calibrate(call: Call) -> Calibration:
    """Fits a profile to your own runs, and reports the error before and after."""
    return call.run().to(Calibration)


@mirror("policy", action="new")
def new_policy(call: Call) -> PolicyFile:
    """Writes a C file to start a policy from, as `tokenyard policy new` does."""
    return call.run().to(PolicyFile)


@mirror("policy", action="build")
def build_policy(call: Call) -> PolicyFile:
    """Compiles a policy to WebAssembly, as `tokenyard policy build` does."""
    return call.run().to(PolicyFile)


@mirror("policy", action="check")
def check_policy(call: Call) -> PolicyCheck:
    """Vets a policy on synthetic fleets, as `tokenyard policy check` does.

    Raises Error with the first fault that it finds.
    """
    return call.run().to(PolicyCheck)


@mirror("bench device")
def bench_device(call: Call) -> DeviceBench:
    """Measures this machine's CPU or GPU, into a file that `gpu` takes."""
    return with_this_python(call).run().to(DeviceBench)


@mirror("bench models")
def bench_models(call: Call) -> ModelsBench:
    """Times four image networks in PyTorch and TensorFlow, beside their predictions."""
    return with_this_python(call).run().to(ModelsBench)


@mirror("bench report")
def bench_report(call: Call) -> ModelsBench:
    """Merges the files of bench_models() from several machines, and predicts other GPUs."""
    return call.run().to(ModelsBench)


@mirror("bench memory")
def bench_memory(call: Call) -> MemoryProjection:
    """Projects memory to later years, or to the largest batch that fits."""
    return call.run().to(MemoryProjection)


@mirror("bench ep")
def bench_ep(call: Call) -> EpBench:
    """Times dispatch and combine beside their baselines, as `tokenyard bench ep` does."""
    return with_this_python(call).run().to(EpBench)


@mirror("bench moe")
def bench_moe(call: Call) -> MoeBench:
    """Times the experts and each strategy in a real model, as `tokenyard bench moe` does."""
    return with_this_python(call).run().to(MoeBench)


@mirror("list")
def catalog(call: Call) -> Catalog:
    """Names the built-in models, GPUs and policies, as `tokenyard list` does."""
    return call.run().to(Catalog)
