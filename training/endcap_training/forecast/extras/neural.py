"""A neural network, with an embedding for each categorical column."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from endcap_services.predictors.arrays import Floats
from endcap_services.predictors.forecast.perceptrons import encode
from endcap_training.forecast.lessons import Lessons
from endcap_training.forecast.perceptrons import scaling_of

CATEGORICAL = ("shop_id", "shop_city_id", "shop_type_id", "category_id", "type_id", "type_subtype_id", "calendar_month")
EMBEDDING = 8
HIDDEN = (128, 64)
BATCH = 512
EPOCHS = 4
MIN_STEPS = 300
DROPOUT = 0.2

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Encoder:
    """Features → the perceptrons' inputs, and rows of one embedding table."""

    scaling: NDArray[Any]
    categorical: list[int]
    #: Each categorical column's number of rows in the table. Its first stands for any code that training never saw.
    sizes: NDArray[np.int32]

    @classmethod
    def of(cls, lessons: Lessons) -> "Encoder":
        categorical = lessons.columns(CATEGORICAL)
        return cls(scaling_of(lessons), categorical, lessons.matrix[:, categorical].max(axis=0).astype(np.int32) + 2)

    def __call__(self, matrix: NDArray[np.float32]) -> tuple[Floats, NDArray[np.int32]]:
        codes = matrix[:, self.categorical].astype(np.int32) + 1
        rows = np.where(codes < self.sizes, codes, 0) + self.sizes.cumsum() - self.sizes
        return encode(matrix, self.scaling), rows.astype(np.int32)


@dataclass(frozen=True, eq=False)
class Network:
    encoder: Encoder
    parameters: Parameters
    direct: bool = False

    def predict(self, matrix: NDArray[np.float32]) -> Floats:
        # Batches of one size need one compilation.
        padded = np.pad(matrix, ((0, -len(matrix) % BATCH), (0, 0)))
        parts = [_predict(self.parameters, *self.encoder(part)) for part in np.split(padded, len(padded) // BATCH)]
        return np.concatenate(parts)[: len(matrix)]


def fit(lessons: Lessons, seed: int) -> Network:
    rng, encoder, rows = np.random.default_rng(seed), Encoder.of(lessons), len(lessons.target)
    numbers, codes = encoder(lessons.matrix[:1])
    parameters = _initial(rng, numbers.shape[1] + EMBEDDING * codes.shape[1], int(encoder.sizes.sum()))
    steps = max(MIN_STEPS, EPOCHS * rows // BATCH)
    schedule = optax.cosine_onecycle_schedule(steps, peak_value=2e-3)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=0.1))

    def loss(parameters: Parameters, numbers: Any, codes: Any, kept: Any, target: Any, weight: Any) -> Any:
        return jnp.mean(weight * (_forward(parameters, numbers, codes, kept) - target) ** 2)

    def step(parameters: Parameters, state: Any, *batch: Any) -> Any:
        updates, state = optimiser.update(jax.grad(loss)(parameters, *batch), state, parameters)
        return optax.apply_updates(parameters, updates), state

    state, compiled_step = optimiser.init(parameters), jax.jit(step)
    for _ in range(steps):
        batch = rng.integers(rows, size=BATCH)
        kept = (rng.random((BATCH, HIDDEN[0]), np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
        inputs = (*encoder(lessons.matrix[batch]), kept, lessons.target[batch], lessons.weight[batch])
        parameters, state = compiled_step(parameters, state, *inputs)
    return Network(encoder, parameters)


def _initial(rng: np.random.Generator, inputs: int, codes: int) -> Parameters:
    """The last layer starts at zero, so that the untrained network forecasts the baseline."""
    first, second = HIDDEN
    parameters = {
        "embeddings": rng.normal(0, 0.1, (codes, EMBEDDING)),
        "first": rng.normal(0, inputs**-0.5, (inputs, first)),
        "first_bias": np.zeros(first),
        "second": rng.normal(0, (2 / first) ** 0.5, (first, second)),
        "second_bias": np.zeros(second),
        "last": np.zeros(second),
        "last_bias": np.zeros(()),
    }
    return {name: jnp.asarray(values, jnp.float32) for name, values in parameters.items()}


def _forward(parameters: Parameters, numbers: Any, codes: Any, kept: Any = 1) -> Any:
    inputs = jnp.concatenate([numbers, parameters["embeddings"][codes].reshape(len(codes), -1)], axis=1)
    hidden = jax.nn.relu(inputs @ parameters["first"] + parameters["first_bias"]) * kept
    hidden = jax.nn.relu(hidden @ parameters["second"] + parameters["second_bias"])
    return hidden @ parameters["last"] + parameters["last_bias"]


_predict = jax.jit(_forward)
