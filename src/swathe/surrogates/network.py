"""A small neural network, trained by Adam (Kingma and Ba, 2015). A step in scikit-learn's takes ten times as long."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from swathe.kernels.jit import inline, kernel
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.features import Floats
from swathe.surrogates.functions import Network

Singles = NDArray[float32]
WIDTH, HIDDEN_LAYERS = 64, 3
EPOCHS, MAX_EPOCHS, MIN_STEPS, MAX_STEPS = 120, 320, 1200, 15_000
ANNEALING = ((3e-3, 0.4), (1e-3, 0.3), (3e-4, 0.2), (5e-5, 0.1))  # Learning rates, and their shares of the steps.
MOMENTUM, MEMORY, EPSILON = 0.9, 0.999, 1e-8
TINY = 1e-15  # Anything smaller becomes 0, long before it or its square would be a slow denormal number.


class Layer(NamedTuple):
    """The last row of the weights holds the biases."""

    inputs: Singles
    outputs: Singles
    input_slopes: Singles
    output_slopes: Singles
    weights: Singles
    gradient: Singles
    mean: Singles  # Adam's moments of the gradient.
    square: Singles


def fit_network(encoder: Encoder, inputs: Floats, targets: Floats, seed: int) -> Network:
    rows, random = len(inputs), np.random.default_rng(seed)
    batch = min(rows, 256 if rows > 5000 else 64)
    steps = np.clip(EPOCHS * rows / batch, min(MIN_STEPS, MAX_EPOCHS * rows / batch), MAX_STEPS)
    decay = min(0.05, 10 / rows) / batch
    layers = new_layers([inputs.shape[1], *[WIDTH] * HIDDEN_LAYERS, targets.shape[1]], batch, random)
    data = np.ascontiguousarray(inputs, float32), np.ascontiguousarray(targets, float32)
    for rate, fraction in ANNEALING:
        draws = round(fraction * steps) * batch
        epochs = random.permuted(np.tile(np.arange(rows), (-(-draws // rows), 1)), axis=1)
        train(layers, *data, epochs.ravel()[:draws].reshape(-1, batch), rate, decay)
    return Network([layer.weights[:-1] for layer in layers], [layer.weights[-1] for layer in layers])


def new_layers(widths: list[int], batch: int, random: np.random.Generator) -> tuple[Layer, ...]:
    """With Glorot and Bengio's (2010) initial weights."""
    values, slopes = ([np.zeros((batch, width), float32) for width in widths] for _ in range(2))
    layers = []
    for n, (fan_in, fan_out) in enumerate(pairwise(widths)):
        weights = (random.uniform(-1, 1, (fan_in + 1, fan_out)) * np.sqrt(6 / (fan_in + fan_out))).astype(float32)
        layers.append(Layer(*values[n : n + 2], *slopes[n : n + 2], weights, *np.zeros((3, *weights.shape), float32)))  # type: ignore[call-arg]
    return tuple(layers)


@kernel
def train(
    layers: tuple[Layer, ...], inputs: Singles, targets: Singles, batches: NDArray[np.int64], rate: float, decay: float
) -> None:
    """Adam starts afresh, and takes a step on the squared error of each batch of rows."""
    first, last, size = layers[0], layers[-1], batches.shape[1]
    for step in range(len(batches)):
        for row in range(size):
            for column in range(inputs.shape[1]):
                first.inputs[row, column] = inputs[batches[step, row], column]
        for depth in range(len(layers)):
            layer = layers[depth]
            np.dot(layer.inputs, layer.weights[:-1], layer.outputs)
            _activate(layer, float32(0 if depth < len(layers) - 1 else -np.inf))
        for row in range(size):
            for column in range(targets.shape[1]):
                error = last.outputs[row, column] - targets[batches[step, row], column]
                last.output_slopes[row, column] = error / size
        stride = rate * np.sqrt(1 - MEMORY ** (step + 1)) / (1 - MOMENTUM ** (step + 1))
        for depth in range(len(layers) - 1, -1, -1):
            layer = layers[depth]
            _slopes_before_activation(layer, depth < len(layers) - 1)
            np.dot(layer.inputs.T, layer.output_slopes, layer.gradient[:-1])
            if depth:
                np.dot(layer.output_slopes, layer.weights[:-1].T, layer.input_slopes)
            _descend(layer, float32(stride), float32(decay), float32(step > 0))


@inline
def _activate(layer: Layer, floor: float32) -> None:
    biases = layer.weights[-1]
    for row in range(len(layer.outputs)):
        outputs = layer.outputs[row]
        for unit in range(len(outputs)):
            value = outputs[unit] + biases[unit]
            outputs[unit] = value if value > floor else floor


@inline
def _slopes_before_activation(layer: Layer, hidden: bool) -> None:
    """Their sums are the biases' gradient."""
    sums = layer.gradient[-1]
    for unit in range(len(sums)):
        sums[unit] = 0
    for row in range(len(layer.outputs)):
        outputs, slopes = layer.outputs[row], layer.output_slopes[row]
        for unit in range(len(sums)):
            slopes[unit] = slope = float32(0) if hidden & (outputs[unit] == 0) else slopes[unit]
            sums[unit] += slope


@inline
def _descend(layer: Layer, stride: float32, decay: float32, kept: float32) -> None:
    for row in range(len(layer.weights)):
        weights, gradient, mean, square = layer.weights[row], layer.gradient[row], layer.mean[row], layer.square[row]
        pull = decay if row < len(layer.weights) - 1 else float32(0)
        for unit in range(len(weights)):
            slope = _flushed(gradient[unit] + pull * weights[unit])
            mean[unit] = average = _flushed(kept * float32(MOMENTUM) * mean[unit] + float32(1 - MOMENTUM) * slope)
            square[unit] = spread = kept * float32(MEMORY) * square[unit] + float32(1 - MEMORY) * slope * slope
            weights[unit] = _flushed(weights[unit] - stride * average / (np.sqrt(spread) + float32(EPSILON)))


@inline
def _flushed(value: float32) -> float32:
    return value if abs(value) > float32(TINY) else float32(0)
