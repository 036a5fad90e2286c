"""FourierMoE adapters: fine-tuning with a few coefficients of each weight update's spectrum.

model = tokenyard.fourier.get_fourier_model(model, FourierConfig(target_modules=["q_proj"]))
transformers.Trainer(model, ...).train()
model.save_pretrained("adapter")
"""

from importlib.util import find_spec

if not (find_spec("torch") and find_spec("safetensors")):
    raise ModuleNotFoundError(
        "tokenyard.fourier needs PyTorch and safetensors\nhint: pip install torch transformers"
    )

# First, as it brings the OpenMP library that ours is to share.
import torch  # noqa: F401

from tokenyard.fourier._adapter import Adapter
from tokenyard.fourier._config import Allotment, FourierConfig
from tokenyard.fourier._model import FourierModel, get_fourier_model
from tokenyard.fourier._spectrum import Spectrum, spectrum

__all__ = [
    "Adapter",
    "Allotment",
    "FourierConfig",
    "FourierModel",
    "Spectrum",
    "get_fourier_model",
    "spectrum",
]
