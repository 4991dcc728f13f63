"""Both engines must pass every vector whole, byte by byte, and split in two."""

import re

import pytest

from streamfold import StreamfoldError
from streamfold._problems import KINDS
from support.agreement import described
from support.cases import TESTS, check_whole, in_pieces, listed
from support.outlines import outline_of


def cuttings(sf, data):
    """The native engine is split at every offset. So is the slower reference, unless the input is long."""
    stride = 1 if sf.ENGINE == "native" else 1 + len(data) ** 2 // 20_000
    yield in_pieces(data, 1)
    yield from ([data[:at], data[at:]] for at in range(0, len(data) + 1, stride))


def read_records(sf, reader, source):
    seen = []
    try:
        seen.extend(getattr(sf, f"iter_{reader}")(source))
    except StreamfoldError as error:
        return seen, described(error)
    return seen, None


@pytest.mark.parametrize(("data", "case"), list(listed("vectors/*/records.jsonl")))
def test_records(sf, data, case):
    seen, error = read_records(sf, case["reader"], data)
    assert (error and error[0].__name__) == case.get("error")
    if "fault_at" in case:
        assert list(error[1:4]) == case["fault_at"]
    if "events" in case:
        assert [{"event": event.event, "data": event.data, "id": event.id} for event in seen] == case["events"]
    if "values" in case:
        assert repr(seen) == repr(case["values"])
    for chunks in cuttings(sf, data):
        assert repr(read_records(sf, case["reader"], chunks)) == repr((seen, error))


def assembled(sf, chunks):
    assembler = sf.Assembler()
    for chunk in chunks:
        assembler.feed(chunk)
    assembler.close()
    return assembler.response


@pytest.mark.parametrize(("data", "case"), list(listed("vectors/*/expected.jsonl")))
def test_responses(sf, data, case):
    log, one = check_whole(sf, data, case)
    for chunks in cuttings(sf, data):
        assert list(sf.iter_responses(chunks)) == log
    for size in (1, 7):
        fed = assembled(sf, in_pieces(data, size))
        # Only a source is looked at as a whole, and refused by the name of its kind of file.
        assert fed == one or (fed.status, "packed_input") == ("malformed", one.problems[0].kind)


@pytest.mark.parametrize(("data", "case"), list(listed("captures/expected.jsonl")))
def test_captures(sf, data, case):
    log, one = check_whole(sf, data, case)
    assert list(sf.iter_responses(in_pieces(data, 1))) == log
    assert assembled(sf, in_pieces(data, 11)) == one


@pytest.mark.parametrize(("data", "case"), list(listed("vectors/conditions/outlines.jsonl")))
def test_conditions(sf, data, case):
    outline = outline_of(sf, case["reader"], data, case)
    assert {name: outline[name] for name in case["outline"]} == case["outline"]


SHOWN_BY_A_TEST = {
    "record_too_large": "records/test_records.py::test_on_error_reads_on",
    "response_too_large": "support/hostile.py::endless_response",
    "too_many_choices": "support/hostile.py::many_choices",
    "too_many_columns": "tables/test_tables.py::test_too_many_columns_are_refused",
    "too_many_paths": "tables/test_tables.py::test_too_many_paths_are_refused",
    "too_sparse": "tables/test_tables.py::test_a_table_of_nearly_all_nulls_is_not_held_in_memory",
    "file_changed": "files/test_files.py::test_a_replaced_file_never_gives_anothers_rows",
    "nul_gap": "files/test_files.py::test_a_record_after_a_gap_of_nuls_is_kept",
    "damaged_document": "framing/test_documents.py::test_reading_goes_on_after_damage",
    "torn_document": "framing/test_documents.py::test_a_list_that_is_cut_short",
    "unfinished_line": "unwrap/test_containers.py::test_damage_to_a_long_line_is_named",
    "lost_piece": "unwrap/test_containers.py::test_damage_to_a_long_line_is_named",
    "cut_character": "unwrap/test_containers.py::test_damage_to_a_long_line_is_named",
    "omitted_message": "unwrap/test_containers.py::test_damage_to_a_long_line_is_named",
    "unfit_value": "tables/test_types.py::test_a_value_that_does_not_fit_costs_its_line_alone",
    "unknown_envelope": "log/test_envelopes.py::test_a_refusal_names_the_field_and_the_option",
    "missing_key": "log/test_envelopes.py::test_a_key_that_no_line_has_is_a_fault_if_streams_could_mix",
    "packed_input": "io/test_sources.py::test_packed_input_is_refused_by_name",
    "corrupt_file": "io/test_sources.py::test_a_wrong_checksum_is_reported",
    "file_cut_short": "records/test_records.py::test_a_cut_compressed_file_gives_what_it_holds",
    "second_response": "response/test_responses.py::test_a_second_response_points_to_iter_responses",
    "timeout": "io/test_http.py::test_timeout_on_endless_keep_alives",
    "cancelled": "api/test_transport.py::test_a_caller_who_leaves_is_no_failure",
    "interrupted": "io/test_http.py::test_a_dropped_connection",
}
"""The kinds that need an option, a connection, a table, one certain reader or a file that is no plain text."""


def test_every_kind_of_problem_has_a_vector():
    expected = [wanted for case in listed("vectors/*/expected.jsonl") for wanted in case.values[1]["responses"] or ()]
    shown = {kind for wanted in expected for kind in [*wanted.get("kinds", ()), wanted.get("has_problem")] if kind}
    assert shown | set(SHOWN_BY_A_TEST) == set(KINDS)
    for file, name in (test.split("::") for test in SHOWN_BY_A_TEST.values()):
        assert re.search(rf"def {name}\(", (TESTS / file).read_text(encoding="utf-8")), name
