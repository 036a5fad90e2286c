"""Steps of a network in TensorFlow."""

from typing import Any

import keras
import tensorflow as tf
from problem import ADAM_EPSILON, CYCLE_WEIGHT, LEARNING_RATES, Batch, Floats, Problem
from tensorflow_networks import Tensor, build

VERSION = str(tf.__version__)


def gpu_names() -> list[str]:
    gpus = tf.config.list_physical_devices("GPU")
    return [tf.config.experimental.get_device_details(gpu).get("device_name", "") for gpu in gpus]


def is_out_of_memory(error: Exception) -> bool:
    words = "Dst tensor is not initialized", "RESOURCE_EXHAUSTED", "Out of memory"
    is_named = isinstance(error, tf.errors.ResourceExhaustedError)
    return is_named or any(each in str(error) for each in words)


def prepare(gpu: int | None, threads: int, limit_bytes: float | None) -> str:
    """Hides the other GPUs, so that all goes to this device unasked."""
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    gpus = [] if gpu is None else [tf.config.list_physical_devices("GPU")[gpu]]
    tf.config.set_visible_devices(gpus, "GPU")
    if gpus and limit_bytes:
        cap = tf.config.LogicalDeviceConfiguration(memory_limit=limit_bytes / 2**20)
        tf.config.set_logical_device_configuration(gpus[0], [cap])
    return "GPU:0" if gpus else "CPU:0"


class Runner:
    def __init__(self, problem: Problem, device: str, compiled: bool, train: bool) -> None:
        self._device = device
        self._parts = build(problem)
        self._weights = [weight for part in self._parts for weight in part.trainable_variables]
        self.parameters = sum(weight.shape.num_elements() for weight in self._weights)
        step = self._infer
        if train:
            rate = LEARNING_RATES[problem.network]
            self._adam = keras.optimizers.Adam(rate, epsilon=ADAM_EPSILON)
            self._adam.build(self._weights)
            step = self._classify if len(self._parts) == 1 else self._translate
        self._step = tf.function(step, jit_compile=True) if compiled else step

    def load(self, batch: Batch) -> list[Tensor]:
        arrays = (each.transpose(0, 2, 3, 1) if each.ndim == 4 else each for each in batch)
        return [tf.identity(array) for array in arrays]

    def step(self, batch: list[Tensor]) -> Tensor:
        """The loss of a training step, or else the outputs. It returns when the device is done."""
        result = self._step(*batch)
        tf.test.experimental.sync_devices()
        return result

    def values(self, result: Tensor) -> Floats:
        array: Floats = result.numpy()
        return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array

    def reset_gpu_peak(self) -> None:
        tf.config.experimental.reset_memory_stats(self._device)

    def gpu_peak_bytes(self) -> int:
        return int(tf.config.experimental.get_memory_info(self._device)["peak"])

    def _infer(self, images: Tensor, targets: Tensor) -> Any:
        return self._parts[0](images, training=False)

    def _classify(self, images: Tensor, targets: Tensor) -> Any:
        with tf.GradientTape() as tape:
            logits = self._parts[0](images, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits))
        self._adam.apply(tape.gradient(loss, self._weights))
        return loss

    def _translate(self, images: Tensor, targets: Tensor) -> Any:
        a, b, mean = images, targets, tf.reduce_mean
        to_b, to_a, judge_b, judge_a = self._parts
        with tf.GradientTape() as tape:
            fake_b, fake_a = to_b(a), to_a(b)
            loss = CYCLE_WEIGHT * (mean(abs(to_a(fake_b) - a)) + mean(abs(to_b(fake_a) - b)))
            pairs = (judge_b, b, fake_b), (judge_a, a, fake_a)
            loss += sum(mean(tf.square(judge(fake) - 1)) for judge, _, fake in pairs)
        generators = to_b.trainable_variables + to_a.trainable_variables
        gradients = tape.gradient(loss, generators)
        with tf.GradientTape() as tape:
            blame = sum(
                mean(tf.square(judge(real) - 1)) + mean(tf.square(judge(fake)))
                for judge, real, fake in pairs
            )
        self._adam.apply(gradients + tape.gradient(blame, self._weights[len(generators) :]))
        return loss
