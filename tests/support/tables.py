"""What the tests of chosen fields and of tables share: seeded logs, and what `json.loads` says they hold."""

import json
import math

import pytest

pa = pytest.importorskip("pyarrow")

TEXT = pa.large_string()
KEYS = ["a", "b", "c", "a.b", "0", "é"]
SCALARS = [
    lambda rng: rng.randrange(-5, 10 ** rng.randint(1, 12)),
    lambda rng: rng.choice([rng.random(), round(rng.uniform(-99, 99), 2), 1e22, -0.0]),
    lambda rng: "".join(rng.choices('ab "\\\n한🙂\0', k=rng.choice([0, 3, 20, 90]))),
    lambda rng: rng.random() < 0.5,
]
ODDITIES = [None, None, 1.5, 7, "x", True, [], {}, 2**53 + 1, -(2**63), 2**63, 2**70, "\ud800", {"new": 1}, [[1]]]
DAMAGE = [b"", b"\\", b'"', b"0", b"\xff", b",", b"}", b"\t", b" x"]


def _maker(rng, depth):
    """Makes values of one type."""
    if depth > 2 or (depth and rng.random() < 0.6):
        return rng.choice(SCALARS)
    if depth and rng.random() < 0.4:
        item = _maker(rng, depth + 1)
        return lambda rng: [item(rng) for _ in range(rng.choice([0, 1, 2, 2, 2]))]
    fields = {key: (_maker(rng, depth + 1), rng.choice([1, 1, 0.7])) for key in rng.sample(KEYS, rng.randint(1, 5))}
    return lambda rng: {key: make(rng) for key, (make, share) in fields.items() if rng.random() < share}


def _with_oddity(rng, value):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice(list(value))
        return value | {key: _with_oddity(rng, value[key])}
    if isinstance(value, list) and value and rng.random() < 0.7:
        return [*value[:-1], _with_oddity(rng, value[-1])]
    return rng.choice(ODDITIES)


def changing_log(rng, count=120):
    """Regular records, among which a few change a type or a key, repeat a key, or are damaged."""
    make, lines, is_ascii = _maker(rng, 0), [], rng.random() < 0.5
    for number in range(count):
        event = rng.randrange(60) if number > 10 else None
        record = _with_oddity(rng, make(rng)) if event in (0, 1) else make(rng)
        line = json.dumps(record, ensure_ascii=is_ascii).encode(errors="backslashreplace")
        if event == 2:
            line = line.replace(
                b"{", b'{"%b": [{"lost": 0}], ' % rng.choice([b"a", b"\\u0061", b"b"]), rng.randint(1, 2)
            )
        elif event in (3, 4):
            at = rng.randrange(len(line))
            line = line[:at] + rng.choice(DAMAGE) + line[at + 1 :]
        lines.append(line + rng.choice([b"\n"] * 20 + [b"\r\n", b" \n", b"\n\n"]))
    return b"".join(lines)


def sparse_log(rng, count=150):
    """Records with few of many keys, maps keyed by ids, and types that widen late."""
    values, late = rng.choice([*SCALARS, _maker(rng, 2)]), rng.randrange(count)
    fields = {f"f{n}": _maker(rng, 2) for n in range(8)}
    lines, spread = [], rng.choice([1, 4, 25])
    for number in range(count):
        record = {key: fields[key](rng) for key in rng.sample(list(fields)[: 2 + number // 20], 2)}
        record["by_id"] = {f"id{number}-{n}": values(rng) for n in range(rng.choice([0, 2, spread]))}
        record["deep"] = rng.choice([None, [], [{"in": {f"id{number}-{n}": [n] for n in range(4)}}]])
        record["widens"] = rng.choice(ODDITIES) if number == late else None if number < late // 2 else number
        line = json.dumps(_with_oddity(rng, record) if rng.random() < 0.02 else record)
        lines.append(line.replace('"widens": 7}', '"widens": 7.50}').encode() + b"\n")
    return b"".join(lines)


class _Record(dict):
    size = 0
    """Of its line."""


def is_object(record):
    return isinstance(record, dict)


def loaded(data, is_good=lambda record: True):
    """The good records, and the number, offset and bytes of each bad line."""
    records, bad, offset = [], [], 0
    for number, line in enumerate((line + b"\n" for line in data.split(b"\n")[:-1]), 1):
        try:
            if line.strip() and not is_good(record := json.loads(line.decode(), parse_float=_Spelt)):
                raise ValueError
            if line.strip() and is_object(record):
                record = _Record(record)
                record.size = len(line.strip()) + 1
            records += [record] * bool(line.strip())
        except ValueError:
            bad.append((number, offset, line))
        offset += len(line)
    return records, bad


def places(errors):
    return [(error.line, error.byte_offset, error.record) for error in errors]


def picked(value, names):
    for name in names:
        if isinstance(value, list) and name.isdigit():
            value = dict(enumerate(value)).get(int(name))
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def valid(text):
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Spelt(float):
    """A float that remembers how it was written."""

    def __new__(cls, text):
        number = super().__new__(cls, text)
        number.text = text
        return number


def _compact(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{_compact(key)}:{_compact(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_compact, value)) + "]"
    return value.text if isinstance(value, _Spelt) else json.dumps(value, ensure_ascii=False)


def _struct_width(values, rows, size):
    """How many fields the values have beneath them as a struct; 0 if they are to be none."""
    present = [value for value in values if value is not None]
    keys = {key for value in present for key in value} if set(map(type, present)) == {dict} else ()
    if len(keys) > 1000 or keys == {"*"}:
        return 0
    width = sum(1 + _struct_width([value[key] for value in present if key in value], rows, size) for key in keys)
    return 0 if width > 100 and width * rows > size else width


def column_of(values, size, rows=None):
    """The type that holds all the values exactly, and the values as it holds them. The records have `size` bytes."""
    rows = rows or len(values)
    present = [value for value in values if value is not None]
    kinds = {float if isinstance(value, float) else type(value) for value in present}

    def spread(kind, cells):
        cells = iter(cells)
        return kind, [None if value is None else next(cells) for value in values]

    if kinds <= {bool}:
        return pa.bool_() if kinds else pa.null(), values
    if kinds == {int} and all(-(2**63) <= value < 2**63 for value in present):
        return pa.int64(), values
    if kinds == {int} and all(0 <= value < 2**64 for value in present):
        return pa.uint64(), values
    if kinds in ({float}, {float, int}) and all(float(value) == value for value in present):
        return spread(pa.float64(), map(float, present))
    if kinds == {list}:
        kind, items = column_of([item for value in present for item in value], size)
        items = iter(items)
        return spread(pa.list_(kind), ([next(items) for _ in value] for value in present))
    if kinds == {dict} and _struct_width(present, rows, size):
        keys = dict.fromkeys(key for value in present for key in value)
        fields = {key: column_of([value.get(key) for value in present], size, rows) for key in keys}
        structs = ({key: cells[row] for key, (_, cells) in fields.items()} for row in range(len(present)))
        return spread(pa.struct({key: kind for key, (kind, _) in fields.items()}), structs)
    if kinds == {dict} and any(present):
        kind, items = column_of([item for value in present for item in value.values()], size)
        items = iter(items)
        return spread(pa.map_(TEXT, kind), ([(key, next(items)) for key in value] for value in present))
    return spread(TEXT, (valid(value if isinstance(value, str) else _compact(value)) for value in present))


def read(table):
    result = pa.table(table)
    result.validate(full=True)
    return result


def rows(table):
    return read(table).to_pylist()


def columns_of(table):
    """`repr` tells 1 from 1.0, and 0.0 from -0.0."""
    return [(field.name, field.type, repr(table[field.name].to_pylist())) for field in table.schema]


def expected_columns(values_by_name, size=math.inf):
    columns = {name: column_of(values, size) for name, values in values_by_name.items()}
    return [(name, kind, repr(cells)) for name, (kind, cells) in columns.items()]


def expected_table(records):
    keys = dict.fromkeys(key for record in records for key in record)
    size = sum(record.size for record in records)
    return expected_columns({key: [record.get(key) for record in records] for key in keys}, size)


def faults(errors):
    return [(error.kind, error.path, error.line, error.byte_offset, error.record, str(error)) for error in errors]
