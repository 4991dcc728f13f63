"""Plain records and responses in the wrappers of Docker, Kubernetes, journald and loggers."""

import gzip
import json
import random

import pytest

import streamfold
import streamfold.reference
from support import agreement, wrappers
from support.mutations import damaged
from support.streams import MESSAGE, chat
from support.tables import faults, rows
from support.wrappers import IN_PIECES, PIECE_BYTES, cri, docker, journald, time_of

WRAPPERS = pytest.mark.parametrize("wrap", wrappers.ALL)
COLUMNS = ["@record", "@line", "@time"]


def written(rng, wrap, texts, stderr=b'{"stream":"stderr"}', size=None):
    """The log's lines; and each text with its line and time, in the order in which they end."""
    lines, expected = [], []
    for number, text in enumerate(texts):
        pieces, first = wrap(text, number, size=size or rng.choice([40, 5000, PIECE_BYTES])), len(lines) + 1
        for count, piece in enumerate(pieces):
            if count and stderr and rng.random() < 1.5 / len(pieces):
                expected.append((stderr.decode(), len(lines) + 1, time_of(number)))
                lines += wrap(stderr, number, "stderr")
            lines.append(piece)
        expected.append((text.decode(), first, time_of(number)))
    return lines, expected


def records(rng, wrap, count=8):
    # Only CRI and journald keep a character that they cut.
    letters = "ab é🙂" if wrap in (cri, journald) else 'ab "'
    sizes = [5, 70, 200] if wrap in IN_PIECES else [5, 70, 200, 15_000, 30_000]
    values = ({"n": n, "text": "".join(rng.choices(letters, k=rng.choice(sizes)))} for n in range(count))
    return [json.dumps(value, ensure_ascii=False).encode() for value in values]


@WRAPPERS
@pytest.mark.parametrize("seed", range(3))
def test_records_come_whole_with_their_first_pieces_place(sf, log, steps, wrap, seed):
    rng = random.Random(seed)
    lines, expected = written(rng, wrap, records(rng, wrap))
    data = b"".join(lines)
    assert list(sf.iter_ndjson(agreement.chunked(data, rng), fields=COLUMNS, unwrap=True)) == expected
    for reader in (sf.read_ndjson, sf.scan_ndjson):
        steps(rng)
        assert [tuple(row.values()) for row in rows(reader(log(data), COLUMNS, unwrap=True, threads=2))] == expected
    assert rows(sf.read_ndjson(data, ["n"], unwrap=True, where=[("@time", ">", time_of(6)), ("n", ">", 0)])) == [
        {"n": 7}
    ]


@pytest.mark.parametrize("wrap", IN_PIECES)
@pytest.mark.parametrize("seed", range(3))
def test_pieces_are_joined_across_rotated_files(sf, log, tmp_path, steps, wrap, seed):
    steps(rng := random.Random(seed))
    lines, expected = written(rng, wrap, records(rng, wrap), size=12)
    first, second = sorted(rng.sample(range(1, len(lines)), 2))
    old = log(gzip.compress(b"".join(lines[:first])), name="0.log.2.gz")
    middle, new = log(*lines[first:second], name="0.log.1"), log(*lines[second:], name="0.log")
    origins = [
        (str(path), line)
        for path, count in ((old, first), (middle, second - first), (new, len(lines) - second))
        for line in range(1, count + 1)
    ]
    found = rows(sf.read_ndjson(tmp_path, ["@record", "@path", "@line"], unwrap=True, threads=2))
    assert [tuple(row.values()) for row in found] == [(text, *origins[line - 1]) for text, line, _ in expected]


def test_pieces_are_not_joined_across_a_gap(sf, log, tmp_path):
    log(*cri(b'{"n":0}', 0), cri(b'{"n":12}', 1, size=6)[0], name="0.log.2")
    log(cri(b'{"n":34}', 2, size=6)[1], *cri(b'{"n":5}', 3), name="0.log")
    assert rows(sf.read_ndjson(tmp_path, unwrap=True, on_error=(errors := []).append)) == [{"n": 0}, {"n": 5}]
    assert [error.kind for error in errors] == ["unfinished_line", "invalid_json"]


LONG = '{"text":"abcdefgéhijklmnopqrstuvw"}'.encode()


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        *((wrap(LONG, 1, size=10)[:-1], "unfinished_line") for wrap in IN_PIECES),
        ([journald(LONG, 1, size=10)[at] for at in (0, 2, 3)], "lost_piece"),
        (docker(LONG, 1, size=17), "cut_character"),
        ([b'{"__REALTIME_TIMESTAMP":"1","MESSAGE":null}\n'], "omitted_message"),
        (cri(LONG * 20, 1, size=50), "record_too_large"),
        (cri(b"Listening on port 80", 1), "invalid_json"),
    ],
)
def test_damage_to_a_long_line_is_named(sf, lines, kind):
    data, errors = b"".join([b'{"n":0}\n', *lines]), []
    options = {"unwrap": True, "max_record_bytes": 400, "on_error": errors.append}
    assert rows(sf.read_ndjson(data, **options)) == list(sf.iter_ndjson(data, **options)) == [{"n": 0}]
    assert [(error.kind, error.line, error.byte_offset) for error in errors] == [(kind, 2, 8)] * 2


@pytest.mark.parametrize("wrap", IN_PIECES)
def test_a_piece_without_its_end_may_hold_a_whole_record(sf, wrap):
    assert rows(sf.read_ndjson(wrap(b'{"n":1}  ', 0, size=7)[0], unwrap=True)) == [{"n": 1}]


@WRAPPERS
def test_without_the_option_the_error_names_it(sf, wrap):
    with pytest.raises(ValueError, match="unwrap=True"):
        sf.read_ndjson(b"".join(wrap(b'{"n":1}', 0)), where=[("n", "==", 1)])


@pytest.mark.parametrize(
    "time", ["2027-01-05 11:00:00 +0100", "2027-01-05 05:00:00,000 -05", "2027-01-05 10:00:00 UTC"]
)
def test_a_zone_after_a_space(sf, time):
    line = f"{time} INFO {json.dumps(MESSAGE)}\n".encode()
    [response], [(found,)] = sf.iter_responses(line), sf.iter_ndjson(line, fields=["@time"], unwrap=True)
    [wrapped] = sf.iter_responses(
        json.dumps({"t": time, "b": MESSAGE}).encode(), envelope=sf.Envelope(body="b", time="t")
    )
    assert response.started_at == wrapped.started_at == found == wrappers.START


def everything_in(sf, data, rng, limit):
    options = {"unwrap": True, "max_record_bytes": limit, "on_error": (errors := []).append}
    table = rows(sf.read_ndjson(data, COLUMNS, threads=rng.randint(1, 2), **options))
    return table, list(sf.iter_ndjson(agreement.chunked(data, rng), fields=COLUMNS, **options)), faults(errors)


@WRAPPERS
def test_the_engines_agree_on_damaged_records(steps, wrap):
    row_count = error_count = 0
    for seed in range(40 if wrap in IN_PIECES else 15):
        rng = random.Random(seed)
        data, limit = b"".join(written(rng, wrap, records(rng, wrap, 5))[0]), rng.choice([250, 20_000, 10**6, 10**6])
        for _ in range(rng.randint(1, 3)):
            data = damaged(data, rng)
        steps(rng)
        table, _, errors = expected = everything_in(streamfold.reference, data, rng, limit)
        steps(rng)
        assert everything_in(streamfold, data, rng, limit) == expected, seed
        row_count, error_count = row_count + len(table), error_count + len(errors)
    assert (row_count > 20, error_count > 10) == (True, True)


def answers(rng, sizes):
    """The lines of three streams, and their texts. Their counts give away a lost start."""
    texts, events = ["".join(rng.choices("abc de", k=rng.choice(sizes))) for _ in range(3)], []
    for name, text in zip("xyz", texts, strict=True):
        last = json.loads(chat(finish="stop", name=name)) | {"usage": {"completion_tokens": len(text) // 2}}
        events += [chat(text, name=name, role="assistant"), json.dumps(last).encode(), b"[DONE]"]
    return [line for event in events for line in (b"data: " + event, b"")], texts


@WRAPPERS
@pytest.mark.parametrize("seed", range(3))
def test_responses_come_whole(sf, log, tmp_path, wrap, seed):
    rng = random.Random(seed)
    stream, texts = answers(rng, [5, 17_000, 40_000])
    lines = written(rng, wrap, stream, b"WARNING: slow", size=PIECE_BYTES)[0]
    expected = [("complete", text) for text in texts]
    assert [(each.status, each.text) for each in sf.iter_responses(agreement.chunked(b"".join(lines), rng))] == expected
    log(*lines[: (cut := rng.randrange(1, 3))], name="0.log.1")
    log(*lines[cut:], name="0.log")
    assert sorted((row["status"], row["text"]) for row in rows(sf.scan(tmp_path))) == sorted(expected)


@pytest.mark.parametrize("wrap", IN_PIECES)
def test_a_line_that_ends_late_keeps_its_time(sf, wrap):
    bodies = [json.dumps(MESSAGE | {"id": f"m{number}"}).encode() for number in range(5)]
    first, *rest = wrap(bodies[0], 0, size=50)
    between = [line for number in range(1, 5) for line in wrap(bodies[number], number, "stderr")]
    found = {each.id: each.started_at for each in sf.iter_responses(b"".join([first, *between, *rest]))}
    assert found == {f"m{number}": time_of(number) for number in range(5)}


def with_a_loss(lines, rng):
    """Damage that leaves a trace: a line that is torn or turned to NULs, or the loss of the log's start or end."""
    at = rng.choices(range(len(lines)), [len(line) for line in lines])[0]
    before, torn, after = b"".join(lines[:at]), lines[at][: rng.randrange(1, len(lines[at]) - 1)], lines[at + 1 :]
    # Where a line is JSON, a tear inside the log shows too.
    middle = torn if torn.startswith(b"{") and rng.random() < 0.7 else bytes(9)
    return rng.choice([before + torn, b"".join(after), before + middle + b"\n" + b"".join(after)])


@WRAPPERS
def test_a_damaged_response_is_never_complete_with_a_wrong_text(wrap):
    statuses = []
    for seed in range(30):
        rng = random.Random(seed)
        stream, texts = answers(rng, [60, 300] if wrap in IN_PIECES else [60, 17_000])
        lines = written(rng, wrap, stream, b"WARNING: slow", size=110)[0]
        for data in (lossy := with_a_loss(lines, rng), damaged(b"".join(lines), rng)):
            found = list(streamfold.reference.iter_responses(data))
            one = streamfold.reference.collect(data, check=False)
            assert list(streamfold.iter_responses(agreement.chunked(data, rng))) == found, seed
            assert streamfold.collect(data, check=False) == one, seed
            if data is lossy:
                assert {each.text for each in [*found, one] if each.status == "complete"} <= set(texts), seed
                statuses += [each.status for each in found]
    assert 20 < statuses.count("complete") < len(statuses) - 10


def test_a_response_whose_start_was_destroyed_is_not_complete(sf):
    lines = [bytes(9) + b"\n", *cri(b"data: " + chat(finish="stop"), 1), *cri(b"", 2), *cri(b"data: [DONE]", 3)]
    assert "complete" not in [response.status for response in sf.iter_responses(b"".join(lines))]
