"""Batches in shards, on threads and on the ranks of MPI."""

import os
import sys
import threading

import numpy as np
import pytest
import train_digits

import stillframe as sf
from support.processes import Folder


def loss(w, x, y):
    return np.mean((x @ w["weights"] - y) ** 2)


def batch(samples):
    rng = np.random.default_rng(0)
    return {"weights": rng.random(3)}, rng.random((samples, 3)), rng.random(samples)


@pytest.mark.parametrize(("samples", "workers"), [(10, 1), (10, 2), (10, 3), (2, 5), (1, 2)])
def test_a_mean_is_the_whole_batchs(samples, workers):
    gradient = sf.value_and_grad(loss)
    step = sf.data_parallel(gradient, workers=workers)
    value, slopes = step(*batch(samples))
    assert sf.stats(gradient).compiled_calls == min(samples, workers)
    want = gradient(*batch(samples))
    np.testing.assert_allclose([value, *slopes["weights"]], [want[0], *want[1]["weights"]], 1e-14)
    np.testing.assert_equal(step(*batch(samples)), (value, slopes))


def test_each_output_has_its_way():
    def step(data, *, scale):
        x = data["x"]
        return x.mean(1) * scale, {"count": x.shape[1], "any": True, "none": None}, x.T

    x = np.arange(14, dtype="f4").reshape(2, 7)
    parallel = sf.data_parallel(step, [-1], ("mean", "sum", "concat"), workers=3)
    mean, sums, rows = parallel({"x": x}, scale=2)
    np.testing.assert_allclose(mean, 2 * x.mean(1), 1e-6)
    assert (mean.dtype, sums) == ("f4", {"count": 7, "any": 3, "none": None})
    np.testing.assert_array_equal(rows, x.T)


def test_shards_run_at_once_and_an_error_waits_for_the_rest():
    together, ended = threading.Barrier(3, timeout=60), []

    def step(x):
        together.wait()
        ended.append(x[0])
        return 1 / x[0]

    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        sf.data_parallel(step, [0], workers=3)(np.array([1.0, 0, 2]))
    assert sorted(ended) == [0, 1, 2]


@pytest.mark.parametrize(
    ("options", "arguments", "text"),
    [
        ({"reduce": "max"}, batch(4), "reduce takes"),
        ({"reduce": ("mean", "sum")}, batch(4), "does not match one result"),
        ({"reduce": "concat"}, batch(4), "has no axis"),
        ({"in_axes": (None, None)}, batch(4), "no argument to split"),
        ({"in_axes": (None, 0, 1)}, batch(4), "argument 2 must"),
        ({"workers": 0}, batch(4), "workers must"),
        ({}, batch(4)[:2], "3 entries, for 2"),
        ({}, (*batch(4)[:2], np.ones(5)), r"one size, not \[4, 5\]"),
    ],
)
def test_bad_requests(options, arguments, text):
    with pytest.raises((TypeError, ValueError), match=text):
        sf.data_parallel(loss, **options)(*arguments)


def under_mpi(folder, *arguments):
    pytest.importorskip("mpi4py")
    launcher = ["mpiexec", "--oversubscribe", *["--allow-run-as-root"] * (os.geteuid() == 0)]
    status, output, errors = folder.start(*launcher, "-n", "3", sys.executable, *arguments)
    assert status == 0, errors
    return output


@pytest.mark.long
def test_threads_and_ranks_train_the_classifier_alike(tmp_path):
    x, labels = train_digits.digits()
    one, two = (train_digits.train(x[400:], labels[400:], 600, threads) for threads in (1, 2))
    assert np.mean(train_digits.scores(one["layers"], x[:400]).argmax(1) == labels[:400]) >= 0.95
    np.testing.assert_allclose(two["losses"], one["losses"], 1e-11)
    losses, accuracy = under_mpi(Folder(tmp_path), train_digits.__file__, "--mpi").splitlines()
    np.testing.assert_allclose(list(map(float, losses.split()[1:])), one["losses"], 1e-11)
    assert float(accuracy.split()[-1]) >= 0.95


def test_ranks_combine_broadcast_and_fail_together(folder):
    folder.write(
        "ranks.py",
        """
        import numpy as np, pytest, stillframe as sf
        from mpi4py import MPI

        comm, whole = MPI.COMM_WORLD, np.arange(10.0).reshape(5, 2)
        own = np.split(whole, [4, 4])[comm.rank]

        def step(x):
            large = np.full(600_000, x.mean())
            return [x.mean(0), large, large + 1, x.mean().astype("f2")], len(x), x[:, 0]

        means, count, column = sf.data_parallel(step, [0], ("mean", "sum", "concat"), comm)(own)
        for got, want in zip(means, step(whole)[0], strict=True):
            np.testing.assert_allclose(got, want, 1e-3, strict=True)
        assert (count, list(column)) == (5, list(whole[:, 0]))

        start = {"w": whole.T + comm.rank, "rank": comm.rank} if comm.rank else None
        sent = sf.broadcast(start, comm, 2)
        np.testing.assert_equal(sent, {"w": whole.T + 2, "rank": 2})

        class Local(Exception):
            def __init__(self, first, second):
                super().__init__(first)

        def fail(x):
            raise Local("stuck", 2)

        for bad, error in (lambda x: x[3], IndexError), (lambda x: x, ValueError):
            with pytest.raises(error):
                sf.data_parallel(bad, [0], comm=comm)(own)
        with pytest.raises(Exception, match="stuck"):
            sf.data_parallel(fail, [0], comm=comm)(own)
        with pytest.raises(TypeError, match="in_axes"):
            sf.data_parallel(step, [0], comm=comm)(*[own] * (1 + (comm.rank == 1)))
        done = comm.gather(comm.rank)
        if done:
            print(done)
        """,
    )
    assert under_mpi(folder, "ranks.py") == "[0, 1, 2]\n"


def test_what_would_depend_on_the_number_of_shards_is_refused():
    with pytest.raises(ValueError, match="concat"):
        sf.data_parallel(lambda x: 2 * x, [0], workers=2)(np.arange(4.0))
    with pytest.raises(ValueError, match="read-only"):
        sf.data_parallel(lambda w, x: np.add(w, 1, out=w), [None, 0])(np.ones(2), np.ones(4))


@pytest.mark.long
def test_no_message_is_longer_than_mpi_can_count(folder):
    pytest.importorskip("ml_dtypes")
    folder.write(
        "pieces.py",
        """
        import pickle
        import ml_dtypes, numpy as np, stillframe as sf
        from mpi4py import MPI
        from stillframe._parallel import ranks

        LIMIT = ranks._PIECE_BYTES = 1000

        class Limited(MPI.Intracomm):
            def Bcast(self, data, root):
                assert data.nbytes <= LIMIT
                super().Bcast(data, root)

            def Allreduce(self, terms, sums):
                assert terms.nbytes <= LIMIT
                super().Allreduce(terms, sums)

            def allgather(self, message):
                assert len(pickle.dumps(message)) < LIMIT / 2
                return super().allgather(message)

        comm, whole = Limited(MPI.COMM_WORLD), np.arange(3003.0).reshape(3, 1001)
        tree = [whole.T, whole[:0], np.array(2), whole.astype(ml_dtypes.bfloat16), "x" * 5000]
        tree.append(np.ones(3, ml_dtypes.float8_e5m2))
        sent = sf.broadcast(tree if comm.rank == 1 else None, comm, 1)
        for got, want in zip(sent, tree, strict=True):
            assert np.asarray(got).dtype == np.asarray(want).dtype and np.array_equal(got, want)
        assert sent[0].flags.f_contiguous

        step = sf.data_parallel(lambda x: (x.sum(0), x * 1j), [0], ("sum", "concat"), comm)
        np.testing.assert_equal(step(whole[comm.rank, None]), (whole.sum(0), whole * 1j))
        done = comm.gather(comm.rank)
        if done:
            print(done)
        """,
    )
    assert under_mpi(folder, "pieces.py") == "[0, 1, 2]\n"
