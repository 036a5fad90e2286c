import hashlib
import os
import weakref
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, Literal, NoReturn

import torch

from tokenyard._errors import Error
from tokenyard.ep._group import find_gpu, number_of
from tokenyard.ep._worlds import milliseconds, thread_worlds, world_of
from tokenyard.moe import _ranks
from tokenyard.moe._checkpoint import Checkpoint
from tokenyard.moe._dwdp import Dwdp
from tokenyard.moe._expert_parallel import ExpertParallel
from tokenyard.moe._experts import Tensor, outside_graphs, read_batch, refuse_gradients
from tokenyard.moe._modules import Module
from tokenyard.moe._stats import Stats
from tokenyard.moe._strategy import Local, Strategy

STRATEGIES = ("dwdp", "ep", "local")
FETCHES = ("auto", "in_place", "prefetch", "routed")  # In the order of their numbers in C++.
LOADING_S = 600  # Ranks that have loaded wait at least this long for the others.
# These would put the weights elsewhere, or change what from_pretrained() returns.
REFUSED_OPTIONS = (
    "device_map",
    "distributed_config",
    "experts_implementation",
    "gguf_file",
    "output_loading_info",
    "tp_plan",
    "trust_remote_code",
)


class Link:
    """From a model's expert modules to its strategy. When they are gone, the rank leaves."""

    def __init__(self, strategy: Strategy) -> None:
        self.strategy: Strategy | None = strategy
        self.last_stats: Stats | None = None
        _ranks.living.add(strategy)
        self.finalizer = weakref.finalize(self, _ranks.leave, strategy)
        self.finalizer.atexit = False

    def forward(
        self, layer: int, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
    ) -> Tensor:
        if (strategy := self.strategy) is None:
            raise Error("the model is closed", "load it again")
        refuse_gradients(hidden_states, top_k_weights)
        form = strategy.layers[layer].form
        choices = read_batch(form, strategy.device, hidden_states, top_k_index, top_k_weights)
        return strategy.run(layer, hidden_states, choices, top_k_weights)


def from_pretrained(
    name: str | os.PathLike[str],
    strategy: Literal["dwdp", "ep", "local"] = "dwdp",
    *,
    device: Any = "cpu",
    placement: Sequence[Sequence[int]] | None = None,
    fetch: Literal["auto", "in_place", "prefetch", "routed"] = "auto",
    cache_bytes: int = 0,
    reload: bool = True,
    timeout: float = 60,
    world: Any = None,
    host: str = "",
    model_class: Any = None,
    **options: Any,
) -> Module:
    """Loads a Hugging Face MoE model for inference, with only this rank's share of its experts.

    Every rank calls it, unless the strategy is "local".

    Args:
        name: A Hugging Face id or a folder, with safetensors in float32 or bfloat16.
        strategy: "dwdp" fetches the other ranks' experts, "ep" sends them the tokens, and "local"
            holds all experts.
        device: "cpu", "cuda:N", or "cuda" for the GPU of the launcher's local rank.
        placement: Each rank's experts, in every layer. Shares may differ in size, and overlap. By
            default, even runs.
        fetch: For DWDP. "in_place" reads a share of the same host where it is. "prefetch" copies
            all of the next layer, and "routed" only what a layer's tokens chose.
        cache_bytes: For DWDP: room for fetched experts, besides the two buffers.
        reload: For DWDP: read a lost owner's experts from disk, rather than raise PeerLostError.
        timeout: Seconds without an answer until a rank counts as lost; while loading, at least 600.
        world, host: As for tokenyard.ep.Group.
        model_class: By default, the one that AutoModelForCausalLM chooses.
        options: For transformers' from_pretrained(), such as dtype and revision.
    """
    number_of("strategy", strategy, STRATEGIES)
    fetching = {"fetch": number_of("fetch", fetch, FETCHES), "reloads": bool(reload), "host": host}
    fetching |= {"cache_bytes": int(cache_bytes), "timeout_ms": milliseconds(timeout)}
    check_options(strategy, placement, fetch != "auto" or cache_bytes != 0, cache_bytes, options)
    place, checkpoint = find_device(device), Checkpoint()
    is_alone = strategy == "local"
    with (
        nullcontext(thread_worlds(1)[0])
        if is_alone
        else world_of(world, max(timeout, LOADING_S)) as ranks
    ):

        def load() -> tuple[Module, list[list[int]]]:
            model = checkpoint.load_the_rest(name, model_class, options)
            check_alike(checkpoint)
            return model, _ranks.read_placement(placement, checkpoint.layers[0].experts, ranks.size)

        model, held = _ranks.together(ranks, load)
        _ranks.free_the_unneeded()
        _ranks.check_same(ranks, strategy=strategy, device=place.type, dtype=str(model.dtype))
        _ranks.check_same(ranks, model=fingerprint(model), placement=digest(str(held).encode()))
        _ranks.together(ranks, lambda: model.requires_grad_(False).to(place))
        runner: Strategy
        if strategy == "dwdp":
            runner = Dwdp(checkpoint, place, ranks, held, **fetching)
        elif is_alone:
            runner = Local(checkpoint, place, 0, held)
        else:
            runner = _ranks.together(
                ranks, lambda: ExpertParallel(checkpoint, place, ranks.rank, held)
            )
            runner.join(model, ranks, timeout, host)

    model._tokenyard = link = Link(runner)
    forward = outside_graphs(link.forward)
    for index, layer in enumerate(checkpoint.layers):
        model.get_submodule(layer.name).forward = partial(forward, index)
    model.save_pretrained = refuse_to_save
    return model


def stats(model: Module) -> Stats:
    """Where this rank's expert layers spent their time and memory."""
    link = link_of(model)
    found = link.last_stats if link.strategy is None else link.strategy.stats()
    assert found is not None
    return found


def close(model: Module) -> None:
    """Waits until no other rank needs this one's experts, and frees them. Exiting does the same."""
    link = link_of(model)
    if link.strategy is not None:
        _ranks.outlast(link.strategy)
        link.last_stats, link.strategy = link.strategy.stats(), None
        link.finalizer.detach()


def link_of(model: Module) -> Link:
    link = getattr(model, "_tokenyard", None)
    if not isinstance(link, Link):
        raise Error("the model is not Tokenyard's", "load it with tokenyard.moe.from_pretrained()")
    return link


def refuse_to_save(*_: object, **__: object) -> NoReturn:
    raise Error("this model's experts are not among its parameters", "copy the original checkpoint")


def check_options(
    strategy: str, placement: object, fetches: bool, cache_bytes: int, options: dict[str, Any]
) -> None:
    if not 0 <= cache_bytes < 2**63:
        raise Error(f"cache_bytes is {cache_bytes}", "it is negative, or too large")
    if fetches and strategy != "dwdp":
        raise Error(f"the {strategy} strategy fetches nothing", "leave out fetch and cache_bytes")
    if placement is not None and strategy == "local":
        raise Error("the local strategy holds all experts", "leave out the placement")
    for option in REFUSED_OPTIONS:
        if options.get(option):
            hint = "use `device`" if option == "device_map" else "leave it out"
            raise Error(f"{option} cannot be used with tokenyard.moe.from_pretrained()", hint)


def check_alike(checkpoint: Checkpoint) -> None:
    kinds = {(each.experts, each.form.hidden, each.form.dtype) for each in checkpoint.layers}
    if len(kinds) > 1:
        hint = 'load it with transformers and experts_implementation="tokenyard"'
        raise Error("the model's layers differ in their number of experts, width or type", hint)


def find_device(device: Any) -> Any:
    number_of("device", str(device).partition(":")[0], ("cpu", "cuda"))
    if (gpu := find_gpu(device)) is None:
        return torch.device("cpu")
    local_rank = os.environ.get("LOCAL_RANK", os.environ.get("OMPI_COMM_WORLD_LOCAL_RANK"))
    if str(device) == "cuda" and local_rank is not None:
        gpu = int(local_rank) % torch.cuda.device_count()
    return torch.device("cuda", gpu)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(model: Module) -> str:
    """From the start of each parameter but the experts, of which ranks read different ones."""
    starts = (each.detach().flatten()[:256].float() for each in model.parameters())
    return digest(b"".join(start.numpy().tobytes() for start in starts))
