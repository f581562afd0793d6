"""Times gradients beside their compiled functions, and beside JAX's of a rewrite."""

import math
import resource
import statistics
import time

import numpy as np

import stillframe as sf


def mlp(layers, x, y):
    for weights, bias in layers[:-1]:
        x = np.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    z = x @ weights + bias
    z -= z.max(axis=1, keepdims=True)
    return np.mean(np.log(np.exp(z).sum(axis=1)) - (z * y).sum(axis=1))


def recurrent(p, xs, ys):
    h = np.zeros((xs.shape[1], len(p["hidden"])))
    total = 0.0
    for t in range(len(xs)):
        h = np.tanh(xs[t] @ p["input"] + h @ p["hidden"] + p["bias"])
        total += np.mean((h @ p["output"] - ys[t]) ** 2)
    return total / len(xs)


def heat(start, target, steps):
    u = start.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return np.sum((u - target) ** 2)


def reaction(start, steps):
    """Not linear, so its backward sweep needs every step's state."""
    u = start.copy()
    for _ in range(steps):
        u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2]) + 1e-5 * np.sin(u[1:-1])
    return np.sum(u * u)


def programs():
    """Each with its arguments."""
    rng = np.random.default_rng(0)

    def weights(*shape):
        return rng.normal(0, shape[0] ** -0.5, shape)

    layers = [(weights(n, m), weights(m)) for n, m in [(784, 256), (256, 256), (256, 10)]]
    shapes = {"input": (32, 64), "hidden": (64, 64), "bias": (64,), "output": (64, 8)}
    cell = {name: weights(*shape) for name, shape in shapes.items()}
    return {
        mlp: (layers, rng.random((128, 784)), np.eye(10)[rng.integers(10, size=128)]),
        recurrent: (cell, rng.random((100, 32, 32)), rng.random((100, 32, 8))),
        heat: (rng.random((200, 200)), rng.random((200, 200)), 200),
    }


def jax_gradients():
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def of_mlp(layers, x, y):
        for weights, bias in layers[:-1]:
            x = jnp.tanh(x @ weights + bias)
        z = x @ layers[-1][0] + layers[-1][1]
        return jnp.mean(jax.nn.logsumexp(z, axis=1) - (z * y).sum(axis=1))

    def of_recurrent(p, xs, ys):
        def step(h, pair):
            h = jnp.tanh(pair[0] @ p["input"] + h @ p["hidden"] + p["bias"])
            return h, jnp.mean((h @ p["output"] - pair[1]) ** 2)

        return jax.lax.scan(step, jnp.zeros((xs.shape[1], len(p["hidden"]))), (xs, ys))[1].mean()

    def of_heat(start, target, steps):
        def step(_, u):
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            return u.at[1:-1, 1:-1].add(0.2 * (around - 4 * u[1:-1, 1:-1]))

        return jnp.sum((jax.lax.fori_loop(0, steps, step, start) - target) ** 2)

    return {
        mlp: jax.jit(jax.grad(of_mlp)),
        recurrent: jax.jit(jax.grad(of_recurrent)),
        heat: jax.jit(jax.grad(of_heat), static_argnums=2),
    }


def milliseconds(calls):
    """Medians of alternating rounds. A pause lets the last one's threads stop spinning."""
    times = [[] for _ in calls]
    for _ in range(7):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.15)
            call()
            for _ in range(10):
                begin = time.perf_counter()
                call()
                own.append(time.perf_counter() - begin)
    return [1e3 * statistics.median(own) for own in times]


def long_run():
    start, steps = np.random.default_rng(0).random(1000), 100_000
    gradient = sf.grad(reaction, memory_budget=64 << 20)
    gradient(start, 10_000)
    begin = time.perf_counter()
    gradient(start, steps)
    seconds = time.perf_counter() - begin
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    function = sf.try_ast(reaction)
    function(start, 1)
    begin = time.perf_counter()
    function(start, steps)
    ratio = seconds / (time.perf_counter() - begin)
    print(
        f"{steps:,} steps that make {start.nbytes * steps >> 20} MiB, with a budget of 64 MiB: "
        f"{seconds:.2f} s, {ratio:.1f}x the function, and the process's peak is {peak} MiB"
    )


def main():
    long_run()
    import jax

    peers, ratios = jax_gradients(), []
    print(f"{'ms':10}{'function':>10}{'gradient':>10}{'JAX':>10}")
    for program, arguments in programs().items():
        function, gradient, peer = sf.try_ast(program), sf.grad(program), peers[program]
        placed = jax.tree.map(lambda a: a if isinstance(a, int) else jax.device_put(a), arguments)
        times = milliseconds(
            [
                lambda f=function, a=arguments: f(*a),
                lambda f=gradient, a=arguments: f(*a),
                lambda f=peer, a=placed: jax.block_until_ready(f(*a)),
            ]
        )
        ratios.append(times[1] / times[0])
        print(f"{program.__name__:10}" + "".join(f"{time:10.2f}" for time in times))
    print(f"a gradient costs {math.prod(ratios) ** (1 / len(ratios)):.1f}x its function")


if __name__ == "__main__":
    main()
