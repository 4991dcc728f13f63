import inspect
import subprocess
import sys

import pytest

import streamfold
import streamfold.reference
from support.cases import CAPTURES

HEAVY = {
    "rich",
    "argparse",
    "asyncio",
    "gzip",
    "socket",
    "pyarrow",
    "httpx",
    "compression.zstd",
    "streamfold.reference",
}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_native_engine_is_the_one_under_test():
    assert (streamfold.ENGINE, streamfold.reference.ENGINE) == ("native", "reference")
    assert set(streamfold.__all__) == set(streamfold.reference.__all__)


def test_no_optional_library_loads_until_it_is_used():
    path = str(CAPTURES / "ollama-chat-stop.ndjson")
    before, after = python(
        f"import sys; print(*sys.modules); import streamfold; streamfold.collect({path!r}); print(*sys.modules)"
    ).stdout.splitlines()
    assert not HEAVY & (set(after.split()) - set(before.split()))


def test_a_missing_extension_falls_back_with_a_warning():
    body = b'{"response":"hi","done":true}'
    result = python(
        f"import sys; sys.modules['streamfold._native'] = None; import streamfold as sf; "
        f"print(sf.ENGINE, sf.collect({body!r}).text)"
    )
    assert (result.stdout.split(), "extension is missing" in result.stderr) == (["reference", "hi"], True)


PUBLIC_NAMES = pytest.mark.parametrize("name", sorted(set(streamfold.__all__) - {"ENGINE"}))


@PUBLIC_NAMES
def test_every_public_name_has_a_signature(sf, name):
    public = getattr(sf, name)
    members = vars(public).values() if inspect.isclass(public) else ()
    functions = [member.fget if isinstance(member, property) else member for member in members]
    for function in [public, *filter(inspect.isfunction, functions)]:
        assert str(inspect.signature(function)).startswith("(")


@PUBLIC_NAMES
def test_every_public_name_has_a_docstring(sf, name):
    public = getattr(sf, name)
    assert public.__doc__
    for member, value in vars(public).items() if inspect.isclass(public) else ():
        if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
            assert inspect.getdoc(value), member
