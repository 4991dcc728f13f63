"""Every kind of problem, with its severity and its wording. An engine gives only a kind, a detail and a place."""

from typing import Literal, NamedTuple

import streamfold
from streamfold._errors import (
    LimitError,
    MalformedError,
    ServerError,
    StreamfoldError,
    StreamTimeoutError,
    TruncatedError,
)

Fault = Literal["error", "malformed", "truncated"]
"""The statuses that a problem can give, worst first."""


class Kind(NamedTuple):
    severity: Literal["error", "warning", "info"]
    error: type[StreamfoldError] | None
    template: str
    """The message; `{}` stands for the detail."""

    @property
    def status(self) -> Fault | None:
        """What it makes of a response."""
        return _STATUSES.get(self.error)


_STATUSES: dict[type[StreamfoldError] | None, Fault] = {
    ServerError: "error",
    LimitError: "malformed",
    MalformedError: "malformed",
    StreamTimeoutError: "truncated",
    TruncatedError: "truncated",
}
_ERRORS: dict[type[StreamfoldError], dict[str, str]] = {
    ServerError: {
        "server_error": "The server reported an error: {}",
        "http_error": "The server answered with HTTP status {}. Check the request and the server's message.",
        "failed_finish": "The server gave up with the finish reason {}. Try the request again.",
    },
    LimitError: {
        "record_too_large": "A line or an event is longer than max_record_bytes. Raise that if you trust the input.",
        "response_too_large": "The response is larger than max_response_bytes. Raise that if you trust the input.",
        "too_deep": "A record is nested more than 512 levels deep, which is the limit. Flatten it at its source.",
        "integer_too_long": "An integer has more than 4,300 digits, which is the limit. Send it as a string.",
        "too_many_columns": (
            "The records have more than 10,000 distinct keys, which is the limit. Choose some with columns."
        ),
        "too_many_paths": (
            "The records have more than 1,000,000 distinct paths, which is the limit. "
            "Choose some with columns, or declare the objects whose keys are data as maps."
        ),
        "too_sparse": (
            "In memory, the table would be nearly all nulls, and over 100 times the size of its records, which is the "
            "limit. Choose some columns, or use scan_ndjson."
        ),
        "too_many_choices": "The response has more than 1,024 choices, which is the limit. Ask for fewer.",
    },
    MalformedError: {
        "invalid_json": "A record is not valid JSON: {}. Check what wrote or copied it.",
        "invalid_utf8": "The input is not valid UTF-8{}. Save it again without changing its encoding.",
        "encoded_input": "The input is {}, not plain UTF-8. Pass it as a path, a file or bytes; UTF-16 needs its BOM.",
        "corrupt_file": "The file could not be decoded past this point ({}). Restore it from another copy.",
        "not_an_object": "A record is not a JSON object. To read any JSON values, use iter_ndjson or iter_payloads.",
        "wrong_type": "The field {} has a value of the wrong type. Check the server or the proxy that wrote it.",
        "unfit_value": "A value does not fit the type given for its column: {}. Change the type, or mend the line.",
        "nul_gap": (
            "A run of NUL bytes stands here, as a crash or logrotate's copytruncate leaves, so lines may be lost. "
            "Have the writer open its log for appending."
        ),
        "damaged_document": "A record is not valid JSON, and {} bytes are lost with it. Check what wrote or copied it.",
        "unfinished_line": "A long line lacks its last piece. Read the next rotated file with it, if there is one.",
        "lost_piece": "A piece of a long line is missing. Check the log for dropped or damaged entries.",
        "cut_character": (
            "Docker has cut a long line inside a character, which is lost. "
            "Use its local driver, or have the program escape what is not ASCII."
        ),
        "omitted_message": "journalctl has left a long line out. Run it with --all.",
        "packed_input": "The input is {}.",
        "unknown_envelope": "No line holds a response where one was looked for. {}.",
        "missing_key": (
            "No line has the field that was given as the envelope's key, so concurrent responses may be mixed. "
            "Check that path."
        ),
        "lost_bytes": "A record breaks off, and the response goes on without it. Give each writer its own file.",
        "stray_text": "Text that is no record stands in the stream{}. Keep other output out of the capture.",
        "unknown_record": "A record is not of this response's format. Keep other output out of the capture.",
        "not_a_response": (
            "These records are no model response in a known format (Ollama's pull progress and llama.cpp's own "
            "/completion are not). "
            "Read them with iter_payloads or `streamfold check`, and a log that wraps responses with iter_responses."
        ),
        "unreadable_body": "The body holds no JSON record or event{}. Check the URL, and any proxy on the way.",
        "curl_output": "curl's own output has landed inside a record. Run curl with -sN, and without -v or 2>&1.",
        "curl_raw": "HTTP's chunk sizes stand among the records. Run curl without --raw.",
        "missing_start": "The response shows no start, and records are missing. Capture the stream from its start.",
        "missing_events": "The order of the events shows that some are missing. Check what relayed or logged them.",
        "missing_tokens": "The server counted more tokens than arrived. Check what relayed or logged the stream.",
        "missing_call": "The finish reason promises a tool call, and none arrived. Try the request again.",
        "second_response": "The input holds more than one response. Read it with iter_responses.",
        "mixed_responses": (
            "Records of concurrent responses are mixed here and cannot be told apart. "
            "Give each concurrent stream a file of its own."
        ),
    },
    StreamTimeoutError: {"timeout": "The response took longer than {} seconds. Raise timeout, or check the server."},
    TruncatedError: {
        "interrupted": "Reading failed before the end ({}). Try the request again.",
        "cancelled": "Its caller left before the end, so the answer is cut off. Nothing shows that the server failed.",
        "file_cut_short": "The {} data ends too soon. Get the whole file, or wait until it has been written.",
        "file_changed": "The file has been {} since it was found. Make the table again.",
        "torn_document": "The input stops inside a record or a list, and {} bytes are lost. Get the whole file.",
        "runner_died": (
            "The last chunk has an empty model, which is how Ollama reports an error in mid-stream. "
            "Look in Ollama's log: its model runner may have died, or a tool call failed to parse."
        ),
        "repeated_token": (
            "The stream stops after one token came 30 times or more. Ollama gives up on such a loop without "
            "an error. Raise repeat_penalty or the temperature, or change the prompt."
        ),
        "torn_record": "The input stops in the middle of a record. Try the request again, or get the whole file.",
        "no_end": "The stream stops before the server ended it, so the answer is cut off. Try the request again.",
        "empty_input": "There is no response in the input. Check that the request was sent and its body kept.",
    },
}
_WARNINGS = {
    "token_limit": "The answer stopped at the token limit ({}). Raise num_predict or max_tokens to get the rest.",
    "limit_spent_thinking": (
        "The token limit ({}) was spent on thinking, before any answer. "
        "Raise num_predict or max_tokens, or turn thinking down."
    ),
    "content_filter": "A content filter stopped the answer ({}). Change the prompt or the safety settings.",
    "other_finish": "The answer stopped for an unusual reason ({}). Look it up in the server's documentation.",
    "no_finish_reason": "The server ended the stream without a finish reason. Check that the answer reads as whole.",
    "no_done_marker": "The answer finished, but no [DONE] followed. If this server sends one, counts may be lost.",
    "unsure_end": (
        "The stream ends on a finish reason without token counts, which some Gemini models put on every chunk. "
        "Check that the answer reads as whole."
    ),
    "unsure_start": (
        "Nothing shows that the stream starts here: it has no opening chunk with a role of its own. "
        "Check that the answer reads as whole."
    ),
    "no_final_counts": "The answer finished, but the record with its token counts did not follow. The answer is whole.",
    "no_opening_event": "The stream has no opening event, so its id and model are unknown. The answer itself is whole.",
    "empty_output": "The response holds no text, thinking or tool call. Check the prompt and the context size.",
    "invalid_arguments": "The arguments of the call to {} are unfinished or no JSON object. Do not run it; ask again.",
    "unnamed_call": "A tool call has no name. Do not run it; ask again.",
    "model_changed": "The model's name changed within the response, from {}. Check for a fallback or a router.",
    "curl_error": "curl reported a failure: {}. Check the connection and any --max-time.",
}
_NOTES = {
    "id_changed": "The id changed within the response, to {}, as some gateways' do. Use the first.",
    "several_choices": "The response has several choices. The fields show the first; see choices for all.",
    "not_streamed": 'The response came whole. Send "stream": true to get it as it is generated.',
    "no_usage": "The stream has no token counts. Set stream_options.include_usage in the request to get them.",
    "inflated_prompt_speed": (
        "The server's prompt_per_second counts cached tokens, so it is too high. Use prompt_tokens_per_second."
    ),
    "cache_unknown": "The server gives no count of cached prompt tokens. Take the prompt speed as an upper bound.",
    "model_loaded": "The request only made Ollama {} the model. Send a prompt or messages to get an answer.",
    "outside_text": "Text outside the response was passed over{}. Nothing needs doing.",
}

KINDS = {
    **{kind: Kind("error", error, template) for error, kinds in _ERRORS.items() for kind, template in kinds.items()},
    **{kind: Kind("warning", None, template) for kind, template in _WARNINGS.items()},
    **{kind: Kind("info", None, template) for kind, template in _NOTES.items()},
}
"""Of two errors that give a response the same status, the earlier in this table says more about the cause."""


def message_for(kind: str, detail: str) -> str:
    return KINDS[kind].template.replace("{}", detail)


def error_for(
    kind: str,
    detail: str,
    line: int | None = None,
    byte_offset: int | None = None,
    response: streamfold.Response | None = None,
) -> StreamfoldError:
    error = KINDS[kind].error or MalformedError
    return error(message_for(kind, detail), kind, line, byte_offset, response)
