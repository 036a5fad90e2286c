"""Hugging Face MoE models on fused experts, whole or shared out between ranks.

On each rank that torchrun or mpirun started:

    model = tokenyard.moe.from_pretrained(name, strategy="dwdp")  # Or "ep", or "local".
    model.generate(**this_ranks_inputs)

Importing this also gives transformers `experts_implementation="tokenyard"`.
"""

from importlib.util import find_spec

from tokenyard.ep import MismatchError, PeerLostError, UnavailableError

if not (find_spec("torch") and find_spec("transformers")):
    raise ModuleNotFoundError(
        "tokenyard.moe needs PyTorch and transformers 5\nhint: pip install torch transformers"
    )

# First, as it brings the OpenMP library that ours is to share.
import torch  # noqa: F401

from tokenyard.moe._experts import Experts, Gate
from tokenyard.moe._implementation import register
from tokenyard.moe._pretrained import close, from_pretrained, stats
from tokenyard.moe._stats import Peer, Stats
from tokenyard.moe._tuned import load_kernel

__all__ = [
    "Experts",
    "Gate",
    "MismatchError",
    "Peer",
    "PeerLostError",
    "Stats",
    "UnavailableError",
    "close",
    "from_pretrained",
    "load_kernel",
    "stats",
]

register()
