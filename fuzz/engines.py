"""Coverage-guided by the reference engine and the shared code: the native engine must agree with them."""

import random
import sys

import atheris

with atheris.instrument_imports(include=["streamfold"]):
    from support import agreement, mutations


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    rng = random.Random(seed)
    if rng.random() < 0.3:
        return bytes(atheris.Mutate(data, max_size))
    return mutations.mutant(rng, [data, data, data, rng.choice(mutations.samples())])[:max_size]


def check(data: bytes) -> None:
    agreement.assert_records_agree(data, random.Random(data))
    agreement.assert_responses_agree(data, random.Random(data))


atheris.Setup(sys.argv, check, custom_mutator=mutate)
atheris.Fuzz()
