"""The results of inspect() and catalog()."""

from tokenyard._records import Result, record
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
    layouts: tuple[Fit, ...]
    """Empty without `gpu`."""


@record
class Catalog(Result):
    """The names of what is built in."""

    _headline = "models gpus policies"

    models: tuple[str, ...]
    gpus: tuple[str, ...]
    policies: tuple[str, ...]
