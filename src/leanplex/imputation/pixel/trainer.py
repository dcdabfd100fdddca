"""Train a pixel network with Keras, so that a killed run goes on where it stopped."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from leanplex.cells.sample import Array
from leanplex.errors import InputError
from leanplex.imputation.backend import keras, ops
from leanplex.imputation.devices import device_name, training_precision
from leanplex.imputation.pixel.settings import Arrays, Draw, Preset, Store
from leanplex.progress import track
from leanplex.threads import in_parallel

CHECKPOINT_SECONDS = 60
WARM_UP = 50
AVERAGING = 0.99


class PixelNetwork(keras.Model):  # type: ignore[misc]
    """Called with {output: inputs}, it computes just that output, by the method of that name."""

    # Whether XLA compiles it. "auto" means on a GPU only: XLA's convolutions are slow on a CPU.
    fused: bool | str = "auto"

    def call(self, request: dict[str, Any]) -> Any:
        ((output, inputs),) = request.items()
        return getattr(self, output)(inputs)

    def build_for(self, inputs: Arrays) -> None:
        self.built = True
        self({"pictures": {name: values[:1] for name, values in inputs.items()}})

    def compute_loss(self, x: Any, y: Any, y_pred: Any, *_: Any, **__: Any) -> Any:
        def exact(tensor: Any) -> Any:
            return ops.cast(tensor, "float32")

        return self.cost(*keras.tree.map_structure(exact, (x["outputs"], y, y_pred)))


def restored(network: PixelNetwork, inputs: Arrays, weights: Sequence[Array]) -> PixelNetwork:
    network.build_for(inputs)
    network.set_weights(weights)
    network.compile(jit_compile=network.fused)
    return network


class Trainer:
    """The rate is constant and the weights are averaged, so training can stop at any step."""

    def __init__(
        self,
        new_network: Callable[[], PixelNetwork],
        preset: Preset,
        draw: Draw,
        seed: int,
        start: Sequence[Array] = (),
    ) -> None:
        self.draw, self.seed = draw, seed
        keras.utils.set_random_seed(seed % 2**32)
        with training_precision():
            self.network = new_network()
        self.network.build_for(self.batch(0)[0]["outputs"])
        if start:
            self.network.set_weights(start)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, 1, alpha=1.0, warmup_target=preset.rate, warmup_steps=WARM_UP
        )
        optimizer = keras.optimizers.AdamW(
            rate, weight_decay=preset.weight_decay, use_ema=True, ema_momentum=AVERAGING
        )
        self.network.compile(optimizer, jit_compile=self.network.fused)
        self.network.optimizer.build(self.network.trainable_variables)
        self.state = [*self.network.weights, *self.network.optimizer.variables]

    def batch(self, step: int) -> tuple[dict[str, Arrays], Arrays]:
        """It depends on the step alone, so neither threads nor a restart change the result."""
        inputs, targets = self.draw(np.random.default_rng([self.seed, step]))
        return {"outputs": inputs}, targets

    def run(self, steps: int, task: str, store: Store | None, name: str) -> list[Array]:
        """The averaged weights after so many steps."""
        done, saved = self.resume(store, name, steps), time.monotonic()
        remaining = range(done, steps)
        resumed = f", resumed at step {done}" if done else ""
        shown = track(remaining, f"Training the {task} on {device_name()}{resumed}")
        # Threads make the next batches while the device works on this one. Keras's `fit` on a
        # generator takes twice as long for a step on a CPU.
        for step, batch in zip(shown, in_parallel(self.batch, remaining), strict=True):
            if not np.isfinite(self.network.train_on_batch(*batch)):
                raise InputError(f"Training the {task} diverged. Try another --seed or --device.")
            if store and (step + 1 == steps or time.monotonic() - saved >= CHECKPOINT_SECONDS):
                store.save(name, [np.array(step + 1), *map(ops.convert_to_numpy, self.state)])
                saved = time.monotonic()
        self.network.optimizer.finalize_variable_values(self.network.trainable_variables)
        return list(self.network.get_weights())

    def resume(self, store: Store | None, name: str, steps: int) -> int:
        state = store.load(name) if store else None
        # The optimiser's state differs between devices, with the precision.
        if state is None or len(state) != len(self.state) + 1 or state[0] > steps:
            return 0
        for variable, value in zip(self.state, state[1:], strict=True):
            variable.assign(value)
        return int(state[0])
