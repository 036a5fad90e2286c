"""One layer of experts beside its peers, on the model's own weights and routings."""

import statistics
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers

from tokenyard import _moe
from tokenyard._errors import Error
from tokenyard.moe._bench.ggml import Ggml, find_folder
from tokenyard.moe._experts import Tensor
from tokenyard.moe._modules import Module, array_names, form_of, is_experts
from tokenyard.moe._strategy import allocate

STOCK = ("eager", "grouped_mm", "batched_mm")
MOST_COPIED_BYTES = 1 << 29  # batched_mm copies an expert for each choice of each token.
PROMPT_TOKENS, NEW_TOKENS = 128, 16

# From a layer and its batch to the call that is timed.
Contender = Callable[[Module, list[Tensor]], Callable[[], Tensor]]


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def by_name(name: str, layer: Module, batch: list[Tensor]) -> Callable[[], Tensor]:
    layer.config._experts_implementation = name
    return partial(layer, *batch)


def capture_batches(model: Module, layers: list[Module], ids: Tensor) -> list[list[Tensor]]:
    batches: list[list[Tensor]] = []

    def capture(_: Module, values: tuple[Tensor, ...], named: dict[str, Tensor]) -> None:
        batches.append([*values, *named.values()])

    hooks = [layer.register_forward_pre_hook(capture, with_kwargs=True) for layer in layers]
    model.base_model(ids)
    for hook in hooks:
        hook.remove()
    return batches


def store_as(dtype: Any, layers: list[Module]) -> None:
    """In huge pages for all contenders, and not in the file's mapping."""
    for layer in layers:
        for name in array_names(layer):
            array = getattr(layer, name)
            memory = allocate(array.numel() * dtype.itemsize, array.device)
            array.data = memory.view(dtype).view(array.shape).copy_(array)


def read_speed(layer: Module) -> float:
    """The better of two ways to do nothing but read."""
    first, second = (getattr(layer, name).data for name in array_names(layer)[:2])
    ours = _moe.read_speed(first.data_ptr(), first.nbytes, torch.get_num_threads())
    return max(ours, float(second.nbytes / timed(second.view(torch.uint8).view(torch.float32).sum)))


def check_agreement(contenders: dict[str, Contender], layer: Module, batch: list[Tensor]) -> None:
    wanted = contenders["eager"](layer, batch)().float()
    for name, contender in contenders.items():
        if not (contender(layer, batch)().float() - wanted).norm() <= 0.03 * wanted.norm():
            raise Error(f"{name} does not compute what transformers does", "please report this")


def time_case(
    layers: list[Module],
    batches: list[list[Tensor]],
    tokens: int,
    contenders: dict[str, Contender],
    seconds: float,
) -> dict[str, Any]:
    """Contenders take turns, at layers far apart, so that weights come from memory."""
    dtype = layers[0].down_proj.dtype
    expert_bytes = sum(getattr(layers[0], name)[0].nbytes for name in array_names(layers[0]))
    if tokens * batches[0][1].shape[1] * expert_bytes > MOST_COPIED_BYTES:
        contenders = {name: each for name, each in contenders.items() if name != "batched_mm"}

    def batch_at(layer: int, step: int) -> list[Tensor]:
        first = step * tokens % (len(batches[layer][0]) - tokens + 1)
        rows, ids, weights = (each[first : first + tokens] for each in batches[layer])
        return [rows.to(dtype), ids, weights.to(dtype)]

    check_agreement(contenders, layers[0], batch_at(0, 0))
    times, speeds, own_speeds = defaultdict(list), [], []
    apart = max(len(layers) // (len(contenders) + 1), 1)
    step, end = 0, time.monotonic() + seconds
    while step < 5 or time.monotonic() < end:
        for place, (name, contender) in enumerate(contenders.items()):
            index = (step + place * apart) % len(layers)
            batch = batch_at(index, step)
            times[name].append(timed(contender(layers[index], batch)))
            if name == "tokenyard":
                own_speeds.append(len(batch[1].unique()) * expert_bytes / times[name][-1])
        speeds.append(read_speed(layers[(step + len(contenders) * apart) % len(layers)]))
        step += 1
    ms = {name: 1000 * statistics.median(each) for name, each in times.items()}
    best = min((name for name in STOCK if name in ms), key=ms.__getitem__)
    return {
        "dtype": "bf16" if dtype == torch.bfloat16 else "f32",
        "tokens": tokens,
        "ours_ms": ms["tokenyard"],
        "transformers_ms": ms[best],
        "transformers_back_end": best,
        "ggml_ms": ms.get("ggml"),
        "weights_gb_per_s": statistics.median(own_speeds) / 1e9,
        "memory_gb_per_s": statistics.median(speeds) / 1e9,
    }


def time_model(model: Module, ids: Tensor, timings: list[dict[str, Any]]) -> dict[str, float]:
    """transformers has the back end that was best at the most tokens, and then at the fewest."""
    by_size = [each["transformers_back_end"] for each in sorted(timings, key=lambda t: t["tokens"])]
    stock = by_size[-1].replace("batched_mm", "grouped_mm"), by_size[0]
    times = defaultdict(list)
    for _ in range(3):
        for key, (prefill, decode) in ("ours", ("tokenyard",) * 2), ("transformers", stock):
            cache = transformers.DynamicCache(config=model.config)
            step = partial(model, past_key_values=cache, logits_to_keep=1)
            model.set_experts_implementation(prefill)
            times[f"{key}_prefill"].append(
                timed(partial(step, ids[:, :PROMPT_TOKENS])) / PROMPT_TOKENS
            )
            model.set_experts_implementation(decode)
            for token in ids[0, PROMPT_TOKENS : PROMPT_TOKENS + NEW_TOKENS]:
                times[f"{key}_decode"].append(timed(partial(step, token.view(1, 1))))
    return {key: 1 / statistics.median(each) for key, each in times.items()}


def measure(options: Namespace) -> dict[str, Any]:
    torch.set_grad_enabled(False)
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(options.model, dtype=torch.bfloat16, experts_implementation="tokenyard")
    layers = [module for module in model.modules() if is_experts(module)]
    if not layers:
        raise Error(f"{options.model} has no layer of experts", "give an MoE model")
    contenders: dict[str, Contender] = {
        name: partial(by_name, name) for name in ("tokenyard", *STOCK)
    }
    notes = []
    form, is_fused = form_of(layers[0])
    is_usual = is_fused and form.is_plain
    if (folder := find_folder(options.ggml)) is None:
        notes.append("ggml is left out: pip install llama-cpp-python, or give --ggml")
    elif not is_usual or layers[0].has_bias or getattr(model.config, "num_experts_per_tok", 2) == 1:
        notes.append("ggml is left out: its graph here is for several plain SwiGLU experts a token")
    else:
        ggml = Ggml(folder)
        contenders["ggml"] = lambda layer, batch: ggml.prepare(
            layer.gate_up_proj, layer.down_proj, batch
        )

    length = max(*options.tokens, PROMPT_TOKENS + NEW_TOKENS)
    torch.manual_seed(options.seed)
    ids = torch.randint(model.get_input_embeddings().num_embeddings, (1, length))
    batches = capture_batches(model, layers, ids)
    timings, whole = [], {}
    for dtype in torch.bfloat16, torch.float32:
        store_as(dtype, layers)
        for layer, batch in zip(layers, batches, strict=True):  # Ours first learns each one's gate.
            by_name("tokenyard", layer, [each[:1] for each in batch])()
        timings += [
            time_case(layers, batches, n, contenders, options.seconds / 2) for n in options.tokens
        ]
        if dtype == torch.bfloat16:
            whole = time_model(model, ids, timings)
    return {
        "threads": torch.get_num_threads(),
        "layer": timings,
        "tokens_per_s": whole,
        "notes": notes,
    }
