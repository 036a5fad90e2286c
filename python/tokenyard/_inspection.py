"""The results of inspect() and catalog()."""

from tokenyard._records import Record, Result, record
from tokenyard._simulation import Layout


@record
class Fit(Layout):
    """A layout that fits a GPU, and what then fills its memory."""

    gpu: str
    gpus: int
    weight_bytes_per_gpu: int
    activation_bytes_per_gpu: int
    kv_bytes_per_gpu: int
    kv_cache_tokens: int


@record
class Inspection(Result):
    """What inspect() returns for a language model."""

    _headline = "model parameters active_parameters weight_bytes quantization"

    model: str
    architecture: str
    parameters: int
    active_parameters: int
    weight_bytes: int
    kv_bytes_per_token: int
    windowed_kv_bytes_per_token: int
    state_bytes_per_sequence: int
    quantization: str
    kv_cache_dtype: str
    num_layers: int
    hidden_size: int
    experts: int
    max_model_len: int
    forward_flops: float | None
    """Of `batch_size` samples of `seq_len` tokens, if that is given."""
    layouts: tuple[Fit, ...]
    """Empty without `gpu`."""


@record
class Tensor(Record):
    """A value that flows between a graph's operators."""

    name: str
    type: str
    shape: tuple[int, ...]


@record
class Weight(Record):
    """A learnt tensor."""

    name: str
    shape: tuple[int, ...]
    bytes: int


@record
class GraphLayer(Record):
    """An operator that multiplies or looks up a weight, and the light ones that follow it."""

    name: str
    type: str
    output_shape: tuple[int, ...] | None
    operators: int
    repeats: int
    parameters: int
    forward_flops: int


@record
class GraphInspection(Result):
    """What inspect() returns for an ONNX file."""

    _headline = "model parameters forward_flops batch_size"

    model: str
    producer: str
    opset: int
    parameters: int
    weight_bytes: int
    constant_bytes: int
    forward_flops: int
    """A multiply-add counts 2."""
    batch_size: int
    shapes_batch_size: int
    """The batch that the shapes are for, which a file may fix."""
    dimensions: dict[str, int]
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    operators: int
    unknown_operators: dict[str, int]
    layers: tuple[GraphLayer, ...]
    tensors: tuple[Tensor, ...]
    """Empty without tensors=True, as `constants` and `weights` are."""
    constants: tuple[Tensor, ...]
    weights: tuple[Weight, ...]


@record
class Catalog(Result):
    """The names of what is built in."""

    _headline = "models gpus policies"

    models: tuple[str, ...]
    gpus: tuple[str, ...]
    policies: tuple[str, ...]
