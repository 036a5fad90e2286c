"""The results of export()."""

from tokenyard._records import Record, Result, record


@record
class Message(Record):
    """A collective that follows a pass through a layer."""

    collective: str
    group: str
    bytes: int


@record
class TrainingLayer(Record):
    """A layer as one GPU runs it. The times have the names that `times` files use."""

    _headline = "name stage forward_ns input_gradient_ns weight_gradient_ns"

    name: str
    stage: int
    parameters: int
    forward_flops: float
    forward_ns: int
    input_gradient_ns: int
    weight_gradient_ns: int
    update_ns: int
    forward_message: Message | None
    input_gradient_message: Message | None
    weight_gradient_message: Message | None
    weights_message: Message | None


@record
class Export(Result):
    """What export() returns."""

    _headline = "model format gpus iteration_ms"

    model: str
    parameters: int
    format: str
    policy: str | None
    """The first line of the text format."""
    gpu: str
    gpus: int
    dp: int
    fsdp: bool
    tp: int
    pp: int
    ep: int
    dtype: str
    batch_size: int
    micro_batches: int
    seq_len: int | None
    iteration_ms: float
    compute_ms: float
    workload_files: tuple[str, ...]
    other_files: tuple[str, ...]
    command: tuple[str, ...]
    """The words of the command that has ASTRA-sim run them."""
    layers: tuple[TrainingLayer, ...]
    unknown_operators: dict[str, int]
