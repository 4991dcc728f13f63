"""Forces each condition in the reference's `response` and `log`, and lists the changes that no vector notices.

Usage: PYTHONPATH=.:tests python fuzz/conditions.py [SECONDS]

For that long, it first looks for small inputs that show those changes, and adds them to `tests/vectors/conditions`.
"""

import ast
import builtins
import importlib
import json
import random
import signal
import sys
import time
from collections import Counter
from functools import partial
from importlib.machinery import SourceFileLoader

import pytest

import streamfold
from support import mutations
from support.cases import TESTS, assert_log_matches, check_whole, listed
from support.outlines import READERS, outline_of

VECTORS = TESTS / "vectors/conditions/outlines.jsonl"


type Change = tuple[int, bool]
"""A condition's place among `places`, and the value that it is forced to."""

places: list[tuple[str, int, str]] = []
"""Each condition's function, line and text."""
changes: list[Change] = []
forced = (-1, False)
contradicted = set[Change]()
"""The changes that would have given a condition another value, in the latest run."""


def probe(place, value):
    if place == forced[0]:
        return forced[1] or None
    contradicted.add((place, not value))
    return value


class Probing(ast.NodeTransformer):
    """A test is forced each way. An operand of `and`, `or`, `&=` or `|=` is forced to the value that leaves it out."""

    def __init__(self, module):
        self.name = module

    def probed(self, node, *values):
        places.append((self.name, node.lineno, ast.unparse(node)))
        changes.extend((len(places) - 1, value) for value in values)
        return ast.Call(ast.Name("__probe__", ast.Load()), [ast.Constant(len(places) - 1), self.visit(node)], [])

    def test(self, node):
        return self.visit(node) if isinstance(node, ast.BoolOp) else self.probed(node, True, False)

    def visit_FunctionDef(self, node):
        outer, self.name = self.name, f"{self.name}.{node.name}"
        self.generic_visit(node)
        self.name = outer
        return node

    def visit_BoolOp(self, node):
        # A constant at the end, as in `id or ""`, is a default and no condition.
        is_and, is_default = isinstance(node.op, ast.And), ast.unparse(node.values[-1]) in ("''", "0", "None", "{}")
        conditions = node.values[: -1 if is_default else None]
        node.values[: len(conditions)] = [self.probed(value, is_and) for value in conditions]
        return node

    def visit_AugAssign(self, node):
        if not isinstance(node.op, ast.BitAnd | ast.BitOr) or "dialect" in ast.unparse(node.target):
            return self.generic_visit(node)
        truth = ast.Call(ast.Name("bool", ast.Load()), [self.probed(node.value, isinstance(node.op, ast.BitAnd))], [])
        return ast.AugAssign(node.target, node.op, truth)

    def visit_If(self, node):
        test, node.test = self.test(node.test), ast.Constant(0)
        self.generic_visit(node).test = test
        return node

    visit_IfExp = visit_If

    def visit_comprehension(self, node):
        tests, node.ifs = list(map(self.test, node.ifs)), []
        self.generic_visit(node).ifs = tests
        return node


def get_code(loader, name, plain=SourceFileLoader.get_code):
    if not name.startswith(("streamfold.reference.response.", "streamfold.reference.log.")):
        return plain(loader, name)
    tree = Probing(name.removeprefix("streamfold.reference.")).visit(ast.parse(loader.get_source(name)))
    return compile(ast.fix_missing_locations(tree), loader.path, "exec")


def run(action, change=None):
    """An exception, or a loop without end, is a result like any other."""
    global forced
    forced = change or (-1, False)
    contradicted.clear()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
    try:
        return action()
    except (Exception, SystemExit, pytest.fail.Exception) as error:
        return {"failure": type(error).__name__}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def checks(sf):
    def check_wrapped(data, case):
        envelope = streamfold.Envelope(**case["envelope"]) if "envelope" in case else None
        assert_log_matches(list(sf.iter_responses(data, envelope=envelope)), case)

    def check_outline(data, case):
        assert case["outline"].items() <= outline_of(sf, case["reader"], data, case).items()

    for check, pattern in [
        (check_outline, "vectors/conditions/outlines.jsonl"),
        (lambda data, case: check_whole(sf, data, case) and None, "[vc]*/**/expected.jsonl"),
        (check_wrapped, "wrapped/expected.jsonl"),
    ]:
        yield from (partial(check, *case.values) for case in sorted(listed(pattern), key=lambda it: len(it.values[0])))


def unnoticed(sf, among):
    left = set(among)
    for check in checks(sf):
        assert run(check) is None, check
        left -= {change for change in left & contradicted if run(check, change)}
    return left


def shrunk(data, still_shows):
    for split in (partial(bytes.splitlines, keepends=True), mutations.members_of):
        parts, size = split(data), 8
        while size:
            for start in reversed(range(0, len(parts), size)):
                if still_shows(b"".join(fewer := parts[:start] + parts[start + size :])):
                    parts = fewer
            size //= 2
        data = b"".join(parts)
    return data


def vector_for(sf, change, reader, data, case):
    def difference(data):
        right, wrong = (run(partial(outline_of, sf, reader, data, case), each) for each in (None, change))
        names = [name for name in right if wrong.get(name) != right[name]] if "failure" not in right else []
        return {name: right[name] for name in (f"{reader}.status", names[0])} if names else None

    if not difference(data):
        return None
    data = shrunk(data, difference)
    name = "{0}: {2:.60}".format(*places[change[0]])
    return {"name": name, "reader": reader, "input": data.decode("latin-1"), **case, "outline": difference(data)}


def search(sf, left, seconds):
    rng, tries, deadline = random.Random(), Counter(), time.monotonic() + seconds
    pool = mutations.short_cases()
    while left and time.monotonic() < deadline:
        data, case = mutations.varied(rng, pool)
        reader = "log" if "envelope" in case else rng.choice(["log", *READERS])
        action = partial(outline_of, sf, reader, data, case)
        right = run(action)
        rarest = sorted(left & contradicted, key=lambda change: tries[change] * rng.random())[:6]
        # An input that reaches a rare condition is a good one to vary further.
        pool += [(data, case)] * any(tries[change] < 20 for change in rarest)
        for change in rarest:
            tries[change] += 1
            if change in left and run(action, change) != right and (new := vector_for(sf, change, reader, data, case)):
                with VECTORS.open("a") as file:
                    print(json.dumps(new), file=file)
                small = partial(outline_of, sf, reader, new["input"].encode("latin-1"), case)
                run(small)
                left -= {
                    other for other in left & contradicted if not new["outline"].items() <= run(small, other).items()
                }


def probed_reference():
    builtins.__probe__, SourceFileLoader.get_code = probe, get_code
    signal.signal(signal.SIGVTALRM, lambda *_: sys.exit())
    return importlib.import_module("streamfold.reference")


def main():
    left = unnoticed(sf := probed_reference(), changes)
    search(sf, left, float(*sys.argv[1:] or [0]))
    for place, value in sorted(left):
        print("{}:{}: {}".format(*places[place])[:200], "as", value)
    print(f"{len(left)} of {len(changes)} changes are unnoticed")


if __name__ == "__main__":
    main()
