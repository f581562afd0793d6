"""Makes a program that differs as small as it will go."""

import ast
import copy
import signal

from fuzz.runner import Program

# A loop that has lost a statement may not end.
_SECONDS_FOR_A_HANG = 5


def _smaller_forms(node):
    """What may stand in the node's place."""
    if isinstance(node, ast.stmt) and not isinstance(node, ast.Pass):
        yield [ast.Pass()]
        yield from (getattr(node, part) for part in ("body", "orelse") if getattr(node, part, None))
    elif isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        yield from (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))


class _Replacer(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def _candidates(source):
    tree = ast.parse(source)
    for node in list(ast.walk(tree))[2:]:
        for form in _smaller_forms(node):
            whole, old, new = copy.deepcopy((tree, node, form))
            lines = ast.unparse(_Replacer(old, new).visit(whole)).splitlines(keepends=True)
            yield "".join(line for line in lines if line.strip() != "pass") + "\n"
            yield "".join(lines) + "\n"


def _differs(seed, source):
    signal.alarm(_SECONDS_FOR_A_HANG)
    try:
        Program(seed, source=source).run_twice()
    except (SyntaxError, KeyboardInterrupt):
        return False
    except AssertionError:
        return True
    finally:
        signal.alarm(0)
    return False


def shrink(seed, statements=None):
    """Return the smallest program found that still differs, or None if this one agrees."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    source = Program(seed, statements).source
    if not _differs(seed, source):
        return None
    while True:
        shorter = (candidate for candidate in _candidates(source) if len(candidate) < len(source))
        smaller = next((candidate for candidate in shorter if _differs(seed, candidate)), None)
        if smaller is None:
            return Program(seed, source=source)
        source = smaller
