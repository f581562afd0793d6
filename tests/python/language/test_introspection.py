"""Tools that look at a function see a decorated one as they see the plain one."""

import copy
import dataclasses
import doctest
import functools
import inspect
import pickle
import pydoc
import sys
import types
import typing
from unittest import mock

import cloudpickle
import joblib
import numpy as np
import pytest
import yaml
from sklearn.base import BaseEstimator

import stillframe as sf
from support.oracle import check

SOURCE = '''
@decorate
def scale(x: float, factor: float = 2.0, *, verbose: bool = False) -> float:
    """Multiply.

    >>> scale(2.0)
    4.0
    """
    return x * factor

class Shape:
    @decorate
    def __new__(cls):
        return object.__new__(cls)

    @decorate
    def area(self, side: float) -> float:
        """Of a square."""
        return side * side
'''


def load(decorate, path):
    """A module of `SOURCE`, under the same name for every decorator."""
    module = sys.modules["described"] = types.ModuleType("described")
    vars(module).update(decorate=decorate, __file__=str(path))
    exec(compile(SOURCE, str(path), "exec"), vars(module))
    del module.decorate
    return module


@pytest.fixture
def path(tmp_path):
    (tmp_path / "described.py").write_text(SOURCE)
    yield tmp_path / "described.py"
    sys.modules.pop("described", None)


def autospec(module):
    with mock.patch.object(module.Shape, "area", autospec=True) as area:
        module.Shape().area(3)
        with pytest.raises(TypeError):
            module.Shape().area()
    return len(area.call_args.args), inspect.isfunction(area)


def cached(module):
    memory = joblib.Memory(module.__file__ + str(id(module)), verbose=0)
    scale = memory.cache(module.scale, ignore=["verbose"])
    return scale(1.0), scale.check_call_in_cache(1.0, verbose=True)


def dispatched(module):
    generic = functools.singledispatch(lambda x: "other")
    generic.register(module.scale)
    generic.register(types.FunctionType, lambda x: "function")
    return generic(1.5), generic("text"), generic(module.scale)


def wrapped(module):
    outer = functools.wraps(module.scale)(lambda *args: None)
    return outer.__name__, outer.__doc__, list(vars(outer)), inspect.signature(outer)


def renamed(module):
    function = module.scale
    function.__name__, function.__qualname__, function.note = "other", "Other.other", 1
    with pytest.raises(TypeError):
        function.__name__ = 3
    with pytest.raises(AttributeError):
        function.__globals__ = {}
    seen = dict(vars(function)), function.__name__, repr(function).split(" at ")[0]
    del function.note, function.__doc__
    return seen, hasattr(function, "note"), function.__doc__


def with_partialmethod(module):
    square = type(
        "Square", (module.Shape,), {"unit": functools.partialmethod(module.Shape.area, 1)}
    )
    return square().unit(), inspect.signature(square.unit)


def as_field(module):
    field = "f", object, dataclasses.field(default=module.scale)
    instance = dataclasses.make_dataclass("Options", [field])()
    return instance.f(3.0), dataclasses.asdict(instance)["f"] is module.scale


def as_yaml(module):
    return yaml.dump({"loss": module.scale})


def doctests(module):
    tests = doctest.DocTestFinder().find(module)
    return [(test.name, test.lineno, doctest.DocTestRunner().run(test)) for test in tests]


def matched(module):
    match module.scale:
        case types.FunctionType(__name__=name):
            return name


TOOLS = {
    "predicates": lambda m: [
        name
        for name, test in vars(inspect).items()
        if name.startswith("is") and inspect.isfunction(test) and test(m.scale)
    ],
    "members": lambda m: [
        [name for name, _ in inspect.getmembers(owner, inspect.isfunction)]
        for owner in (m, m.Shape)
    ],
    "kinds": lambda m: [(a.name, a.kind) for a in inspect.classify_class_attrs(m.Shape)],
    "source": lambda m: (inspect.getfile(m.scale), inspect.getsourcelines(m.scale)),
    "arguments": lambda m: (inspect.getfullargspec(m.scale), inspect.getcallargs(m.scale, 1)),
    "closure": lambda m: inspect.getclosurevars(m.scale),
    "hints": lambda m: (typing.get_type_hints(m.scale), typing.get_type_hints(m.Shape().area)),
    "attributes": lambda m: (vars(m.scale), dir(m.scale), repr(m.scale).split(" at ")[0]),
    "help": lambda m: pydoc.render_doc(m),
    "copies": lambda m: [
        way(m.scale) is m.scale
        for way in (copy.copy, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f)))
    ],
    "pickles": lambda m: (pickle.dumps(m.Shape.area), cloudpickle.dumps(m.scale)),
    "type": lambda m: (type(m.scale), type(vars(m.Shape)["area"]), joblib.hash(m.scale)),
    "new": lambda m: type(m.Shape().__new__(m.Shape)).__name__,
    **{
        tool.__name__: tool
        for tool in (
            *(autospec, cached, dispatched, wrapped, renamed),
            *(with_partialmethod, as_field, as_yaml, doctests, matched),
        )
    },
}


@pytest.mark.parametrize("tool", TOOLS)
def test_tool_sees_a_plain_function(path, tool):
    want = TOOLS[tool](load(lambda function: function, path))
    module = load(sf.try_ast, path)
    assert TOOLS[tool](module) == want
    before = sf.stats(module.scale).compiled_calls
    assert list(module.scale(np.ones(2))) == [2, 2]
    assert sf.stats(module.scale).compiled_calls == before + 1


@pytest.mark.parametrize("tool", sorted(TOOLS.keys() - {"type"}))
def test_tool_sees_a_plain_function_that_was_decorated_after_its_definition(path, tool):
    want = TOOLS[tool](load(lambda function: function, path))
    module = load(lambda function: function, path)
    module.scale = sf.try_ast(module.scale)
    module.Shape.area = sf.try_ast(module.Shape.area)
    assert TOOLS[tool](module) == want
    before = sf.stats(module.scale).compiled_calls
    assert list(module.scale(np.ones(2))) == [2, 2]
    assert sf.stats(module.scale).compiled_calls == before + 1


def halve(x):
    return x / 2


@sf.try_ast
def decorated_halve(x):
    return x / 2


@pytest.mark.parametrize("function", [sf.try_ast(halve), sf.to_static(decorated_halve)])
def test_function_whose_original_keeps_the_name_can_be_pickled(function):
    received = pickle.loads(pickle.dumps(function))
    assert (list(received(np.ones(1))), sf.stats(received).compiled_calls) == ([0.5], 1)


def test_call_sites_that_cpython_has_specialised():
    class Point:
        @sf.try_ast
        def __init__(self, a):
            self.a = a + 1

        @property
        @sf.try_ast
        def doubled(self):
            return self.a * 2

        @sf.try_ast
        def __getitem__(self, i):
            return self.a + i

    total = 0
    for _ in range(200):
        point = Point(np.ones(1))
        total += point.doubled + point[1]
    assert total == 1400
    for function in (Point.__init__, Point.doubled.fget, Point.__getitem__):
        assert sf.stats(function).compiled_calls == 200


def test_new_code_defaults_and_annotations():
    @sf.try_ast
    def f(a, b=1, *, c=10):
        return a + b + c

    def other(a, b, d, *, c):
        return a * b * c * d

    assert f(np.ones(1)) == 12
    f.__code__, f.__defaults__, f.__kwdefaults__ = other.__code__, (2, 3), {"c": 5}
    f.__annotations__ = {"a": float}
    assert f(np.ones(1)) == f.__wrapped__(np.ones(1)) == 30
    assert str(inspect.signature(f)) == "(a: float, b=2, d=3, *, c=5)"
    assert (f.__code__, sf.stats(f).compiled_calls) == (other.__code__, 2)


def counted(function):
    @functools.wraps(function)
    def counting(a):
        counting.calls += 1
        return function(a) * counting.scale

    counting.calls, counting.scale = 0, 1
    return counting


@pytest.mark.parametrize("is_called", [False, True])
def test_attributes_are_shared_with_the_decorator_below(is_called):
    @sf.try_ast
    @counted
    def f(a):
        return a + 1

    if is_called:
        f = sf.try_ast(counted(lambda a: a + 1))
    f.scale = 10
    assert (f(np.ones(1)), f.calls, sf.stats(f).compiled_calls) == (20, 1, 1)


def test_proxy_of_a_function_can_be_decorated():
    class Proxy:
        __class__ = types.FunctionType

        def __call__(self, a):
            return a + 1

    decorated = sf.try_ast(Proxy())
    assert (decorated(np.ones(1)), sf.stats(decorated).compiled_calls) == (2, 1)


@pytest.mark.parametrize("outer", [lambda f: f, functools.wraps(halve)])
def test_function_under_the_at_sign_stays_decorated_when_it_is_sent_by_value(outer):
    @outer
    @sf.to_static(fastmath=True)
    def f(x):
        return x + 1

    f.note = 5
    assert copy.copy(vars(f)) == pickle.loads(pickle.dumps(vars(f))) == vars(f)
    received = pickle.loads(cloudpickle.dumps(f))
    assert (type(received), list(vars(received))) == (types.FunctionType, list(vars(f)))
    assert (list(received(np.ones(1))), sf.stats(received).compiled_calls) == ([2], 1)


def test_generator_has_the_code_of_its_function():
    @sf.try_ast
    def count():
        yield sorted(locals())

    assert (count().gi_code, list(count())) == (count.__code__, [[]])


def test_function_outlives_a_new_dict():
    @sf.try_ast
    def function(x):
        return x + 1

    function.__dict__ = {}
    assert (function(np.ones(1)), sf.stats(function).compiled_calls) == (2, 1)
    assert sf.to_static(function)(np.ones(1)) == 2


def test_scikit_learn_finds_the_parameters_of_fit():
    class Model(BaseEstimator):
        @sf.try_ast
        def fit(self, x, y, sample_weight=None):
            return self

    assert "sample_weight" in inspect.signature(Model().set_fit_request).parameters


def test_function_that_is_sent_by_value_stays_decorated():
    function = sf.try_ast(lambda x: x + 1)
    function.__name__, function.note = "increment", 5
    received = pickle.loads(cloudpickle.dumps(function))
    assert (received.__name__, vars(received)) == ("increment", {"note": 5})
    assert (list(received(np.ones(1))), sf.stats(received).compiled_calls) == ([2], 1)


def test_renaming_leaves_the_wrapped_function_alone():
    def plain():
        pass

    sf.try_ast(plain).__name__ = "other"
    assert plain.__name__ == "plain"


def test_compiled_code_takes_it_for_a_function_too():
    callback = sf.try_ast(lambda x: x)
    check(lambda a: a + isinstance(callback, types.FunctionType), np.ones(2))
    assert sf.try_ast(lambda: callback.__class__)() is types.FunctionType


def test_other_callables_are_not_taken_for_functions():
    assert not inspect.isfunction(sf.try_ast(functools.partial(lambda x, y: x + y, 1)))


@sf.try_ast
def test_pytest_passes_fixtures_to_a_decorated_test(request):
    assert not {"__name__", "__wrapped__"} & set(request.keywords)
