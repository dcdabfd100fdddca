"""Where Keras runs. Nothing here loads Keras until it is called."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from leanplex.errors import InputError, require_choice

DEVICES = ("auto", "cpu", "gpu")
asked: ContextVar[str] = ContextVar("device", default="auto")


def prefer_one_thread() -> None:
    """If TensorFlow has yet to start, give each of its operations one thread.

    More would change the last bits of sums. Separate operations still run side by side.
    """
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def gpus() -> list[str]:
    from leanplex.imputation.backend import keras

    if keras.backend.backend() != "tensorflow":
        return [name for name in keras.distribution.list_devices() if name.startswith("gpu")]
    import tensorflow as tf  # type: ignore[import-untyped]

    found = tf.config.list_physical_devices("GPU")
    details = tf.config.experimental.get_device_details
    return [details(gpu).get("device_name", gpu.name) for gpu in found]


def on_gpu() -> bool:
    return asked.get() != "cpu" and bool(gpus())


def device_name() -> str:
    return f"the GPU ({gpus()[0]})" if on_gpu() else "the CPU"


@contextmanager
def running_on(device: str, *, needed: bool = True) -> Iterator[None]:
    """Run the block's networks on `device`. If Keras is not `needed`, only check the choice."""
    require_choice("--device", device, DEVICES)
    if device == "gpu" and not gpus():
        raise InputError(
            "--device gpu was given, but no GPU was found. Check the driver and that leanplex[gpu] "
            "is installed, or use --device cpu."
        )
    if not needed:
        yield
        return
    from leanplex.imputation.backend import keras

    token = asked.set(device)
    try:
        logging.getLogger("leanplex").info("Networks run on %s.", device_name())
        with keras.device("gpu:0" if on_gpu() else "cpu:0"):
            yield
    finally:
        asked.reset(token)


@contextmanager
def training_precision() -> Iterator[None]:
    """Layers made in the block compute in float16 on a GPU. Their weights stay float32."""
    from leanplex.imputation.backend import keras

    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16" if on_gpu() else "float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
