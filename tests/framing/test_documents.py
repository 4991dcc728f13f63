"""JSON that is not one record a line: lists, indented objects, and objects in a row."""

import gzip
import json
import random

import pytest

import streamfold
import streamfold.reference
from support import agreement
from support.mutations import damaged
from support.streams import chat
from support.tables import changing_log, columns_of, expected_table, faults, is_object, loaded, read, rows


def _in_a_row(between, **options):
    return lambda records: between.join(json.dumps(record, **options) for record in records)


FORMS = {
    "list": json.dumps,
    "indented list": lambda records: json.dumps(records, indent=2),
    "list, an item a line": lambda records: "[\n" + _in_a_row(",\n")(records) + "\n]\n",
    "jq": _in_a_row("\n", indent=2),
    "Windows": lambda records: "\ufeff" + _in_a_row("\n", indent="\t")(records).replace("\n", "\r\n"),
    "commas": _in_a_row(",\n"),
    "CR": _in_a_row("\r"),
    "Firehose": _in_a_row(""),
}
EACH_FORM = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
RECORDS = [{"n": n, "in": {"text": '}{"]\\'}} for n in range(4)]


def clean_records(rng, count):
    lines = "".join(json.dumps(record) + "\n" for record in loaded(changing_log(rng, count), is_object)[0])
    return loaded(lines.encode())[0]


@EACH_FORM
@pytest.mark.parametrize("seed", range(2))
def test_each_form_has_the_rows_of_the_clean_file(sf, log, steps, form, seed):
    records = clean_records(rng := random.Random(seed), 40)
    data = form(records).encode()
    for reader, source in ((sf.read_ndjson, data), (sf.scan_ndjson, log(gzip.compress(data) if seed else data))):
        steps(rng)
        assert columns_of(read(reader(source, threads=2))) == expected_table(records)


@EACH_FORM
def test_only_a_record_is_held_to_the_limit(sf, form):
    assert rows(sf.read_ndjson(form(RECORDS * 30).encode(), max_record_bytes=200)) == RECORDS * 30


@EACH_FORM
def test_the_engines_agree_on_damaged_documents(steps, form):
    row_count = error_count = 0
    for seed in range(40):
        rng, results = random.Random(seed), []
        data, limit = form(clean_records(rng, 6)).encode(), rng.choice([150, 10**6, 10**6])
        for _ in range(rng.randint(1, 3)):
            data = damaged(data, rng)
        for sf in (streamfold, streamfold.reference):
            steps(rng)
            table = sf.read_ndjson(data, ["@line", "@record"], on_error=(errors := []).append, max_record_bytes=limit)
            results.append((rows(table), faults(errors)))
        assert results[0] == results[1], seed
        row_count, error_count = row_count + len(table), error_count + len(errors)
    assert (row_count > 40, error_count > 10) == (True, True)


@pytest.mark.parametrize("name", ["indented list", "jq"])
def test_the_engines_agree_on_indented_responses(name):
    chunks = [json.loads(each) for each in (chat("Low", role="assistant"), chat(" tide."), chat(finish="stop"))]
    data = FORMS[name](chunks).encode()
    assert (streamfold.collect(data).text, streamfold.reference.collect(data).text) == ("Low tide.", "Low tide.")
    for rng in map(random.Random, range(30)):
        agreement.assert_responses_agree(damaged(data, rng), rng)
        cut = streamfold.collect(data[: rng.randrange(len(data))], check=False)
        assert cut.status != "complete" or cut.text == "Low tide."


@pytest.mark.parametrize("name", ["indented list", "jq", "list, an item a line", "commas"])
def test_reading_goes_on_after_damage(sf, name):
    data, errors = FORMS[name](RECORDS).encode().replace(b'"n": 1,', b'"n": 1'), []
    assert rows(sf.read_ndjson(data, on_error=errors.append)) == [RECORDS[0], *RECORDS[2:]]
    [error], start = errors, data.rindex(b"{", 0, data.index(b'"n": 1'))
    end = data.rindex(b"\n", 0, data.rindex(b"{", 0, data.index(b'"n": 2'))) + 1
    assert (error.kind, error.byte_offset, error.line) == ("damaged_document", start, data[:start].count(b"\n") + 1)
    assert f" {end - start} bytes" in str(error)


@pytest.mark.parametrize(("lost", "count"), [(1, 4), (9, 3)])
def test_a_list_that_is_cut_short(sf, lost, count):
    assert rows(sf.read_ndjson(json.dumps(RECORDS).encode()[:-lost], on_error=(errors := []).append)) == RECORDS[:count]
    assert [(type(error), error.kind) for error in errors] == [(sf.TruncatedError, "torn_document")]


def test_a_column_that_indexes_the_record_keeps_a_list_as_one(sf):
    assert rows(sf.read_ndjson(json.dumps(RECORDS).encode(), ["1.n"])) == [{"1.n": 1}]


@pytest.mark.parametrize("name", ["indented list", "jq", "commas", "CR", "Firehose"])
def test_the_iterator_says_what_the_file_looks_like(sf, name):
    with pytest.raises(sf.MalformedError, match="read_ndjson"):
        list(sf.iter_ndjson(FORMS[name](RECORDS).encode()))
