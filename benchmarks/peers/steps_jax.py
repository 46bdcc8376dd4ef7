"""A private training step in jax_privacy, compiled whole by jax.jit."""

import jax
import jax.numpy as jnp
import jax_privacy
from measure import Measurement, Workload, main
from modes import in_fastest_mode
from workloads import LEARNING_RATE, check_clipped_sum, problem, time_step

Weights = list[jax.Array]


def perceptron(w: Weights, x: jax.Array) -> jax.Array:
    x = x @ w[0] + w[1]
    return perceptron(w[2:], jax.nn.relu(x)) if w[2:] else x


def cnn(w: Weights, x: jax.Array) -> jax.Array:
    for kernel, bias, padding in ((w[0], w[1], "SAME"), (w[2], w[3], "VALID")):
        x = jax.lax.conv_general_dilated(x, kernel, (2, 2), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))
        x = jax.lax.reduce_window(jnp.tanh(x + bias), -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 1, 1, 1), "VALID")
    return jnp.tanh(x.reshape(len(x), -1) @ w[4] + w[5]) @ w[6] + w[7]


def transformer(w: Weights, tokens: jax.Array) -> jax.Array:
    x = w[0][tokens]
    for b in (w[1:13], w[13:25]):
        joined = (jax.nn.standardize(x) * b[0] + b[1]) @ b[2] + b[3]
        q, k, v = (part.reshape(len(x), 64, 4, 32) for part in jnp.split(joined, 3, -1))
        x += jax.nn.dot_product_attention(q, k, v).reshape(x.shape) @ b[4] + b[5]
        x += perceptron(b[8:], jax.nn.standardize(x) * b[6] + b[7])
    return x.mean(1) @ w[25] + w[26]


def with_jax_privacy(workload: Workload, microbatch: int | None = None) -> Measurement:
    weights, x, y = jax.tree.map(jnp.asarray, problem(workload))
    model = {"cnn": cnn, "transformer": transformer}.get(workload["model"], perceptron)

    def loss(w: Weights, x: jax.Array, y: jax.Array) -> jax.Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(model(w, x)), y[:, None], 1).mean()

    clip = jax_privacy.clipped_grad(
        loss, l2_clip_norm=1.0, normalize_by=len(x), batch_argnums=(1, 2), microbatch_size=microbatch
    )
    error = check_clipped_sum(workload, jax.jit(clip)(weights, x, y))
    noise = jax_privacy.noise_addition.gaussian_privatizer(stddev=1 / len(x), prng_key=0)
    state = weights, noise.init(weights)

    @jax.jit
    def advance(w: Weights, noise_state: object, x: jax.Array, y: jax.Array) -> tuple[Weights, object]:
        grads, noise_state = noise.update(clip(w, x, y), noise_state)
        return [p - LEARNING_RATE * g for p, g in zip(w, grads)], noise_state

    def step() -> None:
        nonlocal state
        state = jax.block_until_ready(advance(*state, x, y))

    return {**time_step(step, workload), "value": error}


main({"jax_privacy": in_fastest_mode(with_jax_privacy, [{"microbatch": 1}, {"microbatch": 16}, {}])})
