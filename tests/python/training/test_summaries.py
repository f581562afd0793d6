"""Summaries from compiled and plain code, their callbacks, and TensorBoard's files."""

import io

import numpy as np
import pytest

import stillframe as sf


@pytest.fixture
def listen():
    registered = []
    yield lambda callback: registered.append(sf.callbacks.on_summary(callback))
    for callback in registered:
        sf.callbacks.remove(callback)


def decay(u, steps):
    for step in range(steps):
        u *= 0.5
        sf.summary.scalar("norm", np.sqrt(np.sum(u * u)))
        if step % 100 == 1:
            sf.summary.tensor("state", u, step)
            sf.summary.histogram("values", u, step=step)
            sf.summary.image("picture", u, step)
    return u


def heard(function, *arguments):
    batches = []
    sf.callbacks.on_summary(batches.append)
    try:
        function(*arguments)
    finally:
        sf.callbacks.remove(batches.append)
    return batches


def test_a_compiled_loop_reports_what_the_plain_one_does_in_batches():
    compiled = sf.to_static(decay)
    want, got = (heard(function, np.eye(3), 400) for function in (decay, compiled))
    assert sf.stats(compiled)[:4] == (1, 1, 0, 0)
    assert len(got) < 100 < len(want)
    np.testing.assert_equal(*([record for batch in own for record in batch] for own in (got, want)))
    assert got[0][1] == {"name": "norm", "data": np.sqrt(3) / 4, "kind": "scalar", "step": 1}
    np.testing.assert_array_equal(got[0][2]["data"], np.eye(3) / 4)


def test_with_nothing_listening_no_call_is_left_of_them(listen):
    compiled = sf.to_static(decay)
    graph = sf.preview(compiled, np.eye(3), 3).graph
    assert "role=library_call" not in graph
    compiled(np.eye(3), 3)
    assert len(heard(compiled, np.eye(3), 1)) == 1


def test_records_come_before_the_functions_error():
    @sf.try_ast
    def overrun(a):
        for i in range(5):
            sf.summary.scalar("a", a[i])

    got = []
    sf.callbacks.on_summary(got.extend)
    with pytest.raises(IndexError):
        overrun(np.arange(3.0))
    sf.callbacks.remove(got.extend)
    assert [record["data"] for record in got] == [0, 1, 2]


@pytest.mark.parametrize("steps", [1, 10**9])
@pytest.mark.parametrize("function", [decay, sf.try_ast(decay)])
@pytest.mark.parametrize(
    ("callback", "error"),
    [(lambda _: False, sf.CallbackError), (lambda _: 1 / 0, ZeroDivisionError)],
)
def test_a_callback_can_stop_the_caller(listen, steps, function, callback, error):
    listen(callback)
    with pytest.raises(error):
        function(np.eye(3), steps)


@pytest.mark.parametrize(
    ("report", "tag", "value", "text"),
    [
        (sf.summary.scalar, "a", np.ones(2), "one number"),
        (sf.summary.scalar, 3, 1.0, "must be a string"),
        (sf.summary.tensor, "a", "text", "real numbers"),
        (sf.summary.image, "a", np.ones((2, 2, 5)), "channels"),
    ],
)
def test_bad_values(listen, report, tag, value, text):
    listen(print)
    with pytest.raises((TypeError, ValueError), match=text):
        report(tag, value)


def test_tensorboard_reads_all_four_kinds(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from PIL import Image
    from tensorboard.util.tensor_util import make_ndarray

    with sf.summary.Writer(tmp_path / "new"):
        sf.to_static(decay)(np.eye(3), 102)
        for odd in [], [np.nan, 1, 1], [-1e308, 1e308], [True]:
            sf.summary.histogram("odd", odd)
            sf.summary.tensor("odd tensor", odd)
    sf.summary.scalar("late", 1)
    read = events.EventAccumulator(
        str(tmp_path / "new"), events.STORE_EVERYTHING_SIZE_GUIDANCE
    ).Reload()
    assert read.Tags()["scalars"] == ["norm"]
    assert [event.step for event in read.Scalars("norm")] == list(range(102))
    assert read.Scalars("norm")[0].value == pytest.approx(np.sqrt(3) / 2)
    np.testing.assert_array_equal(
        make_ndarray(read.Tensors("state")[0].tensor_proto), np.eye(3) / 4
    )
    histogram = read.Histograms("values")[0].histogram_value
    assert (histogram.max, [count for count in histogram.bucket if count]) == (0.25, [6, 3])
    assert [sum(event.histogram_value.bucket) for event in read.Histograms("odd")] == [0, 2, 2, 1]
    picture = Image.open(io.BytesIO(read.Images("picture")[0].encoded_image_string))
    np.testing.assert_array_equal(picture, np.eye(3) * 64)


def test_a_function_that_is_differentiated_reports():
    def loss(x):
        sf.summary.scalar("first", x[0])
        return x @ x

    assert [record["data"] for record in heard(sf.grad(loss), np.arange(3.0, 5))[0]] == [3]


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_short_floats_of_other_libraries_are_reported_as_float32(name):
    weights = np.array([0.5, 3]).astype(getattr(pytest.importorskip("ml_dtypes"), name))
    [[record]] = heard(sf.summary.tensor, "weights", weights)
    np.testing.assert_array_equal(record["data"], np.float32([0.5, 3]), strict=True)
