//! OpenAI's Responses. Deltas are a preview: a finished item, and at last the finished output,
//! replace what was streamed unless they are empty.

use super::{CallKind, CallPiece, Channel, Ending, Figure, Meaning, Op, Reading, Rules, Value};
use crate::json::Kind;

pub static RULES: Rules = Rules {
    name: "openai-responses",
    goes_on_after_error: true,
    may_hide_reasoning: true,
    reasons: &[
        (Meaning::Stop, &["completed"]),
        (Meaning::Length, &["max_output_tokens", "max_messages", "reasoning_deadline_exceeded"]),
        (Meaning::Filter, &["content_filter"]),
        (Meaning::Failure, &["failed", "cancelled"]),
        (Meaning::Other, &["incomplete", "steered"]),
    ],
    ..Rules::PLAIN
};

/// The fields of a built-in tool's call that are no arguments.
const ABOUT_THE_CALL: [&str; 8] =
    ["type", "id", "call_id", "status", "execution", "caller", "created_by", "pending_safety_checks"];

pub fn read(record: Value, kind: &[u8], out: &mut Reading) -> bool {
    if let Some(name) = kind.strip_prefix(b"response.") {
        read_event(record, name, out);
    } else if *record.get("object").text() == *b"response" {
        out.opens = true;
        match &*record.get("status").text() {
            b"queued" | b"in_progress" => read_head(record, out),
            _ => read_end(record, "completed", out),
        }
        for part in record.get("output").items().flat_map(|item| item.get("content").items()) {
            out.keep("logprobs", part.get("logprobs"));
        }
    } else {
        return false;
    }
    out.is_of(&RULES);
    true
}

fn read_event(record: Value, name: &[u8], out: &mut Reading) {
    out.number = (!name.ends_with(b".delta")).then(|| record.get("sequence_number").of_kind(Kind::Number)).flatten();
    match name {
        b"created" | b"queued" | b"in_progress" => {
            (out.opens, out.shows_start) = (name == b"created", true);
            read_head(record.get("response"), out);
        }
        b"completed" | b"done" => read_end(record.get("response"), "completed", out),
        b"incomplete" => read_end(record.get("response"), "incomplete", out),
        b"failed" => read_end(record.get("response"), "failed", out),
        b"cancelled" => read_end(record.get("response"), "cancelled", out),
        b"output_text.delta" => {
            out.add(Channel::Text, record, "delta");
            out.keep("logprobs", record.get("logprobs"));
        }
        b"refusal.delta" => out.add(Channel::Refusal, record, "delta"),
        b"reasoning_text.delta" | b"reasoning_summary_text.delta" => out.add(Channel::Thinking, record, "delta"),
        b"audio.delta" | b"audio.transcript.delta" => {
            out.push(Op::Media);
            out.keep(if name == b"audio.delta" { "audio_data" } else { "audio_transcript" }, record.get("delta"));
        }
        b"function_call_arguments.delta" | b"custom_tool_call_input.delta" => {
            let (key, arguments) = (out.index(record, "output_index"), out.string(record, "delta"));
            out.push(Op::Call(CallPiece { key, arguments, ..CallPiece::default() }));
        }
        b"function_call_arguments.done" | b"custom_tool_call_input.done" => {
            let key = out.index(record, "output_index");
            out.push(Op::Call(CallPiece { key, ..CallPiece::default() }));
            out.push(record.first_of(&["arguments", "input"]).operand().map(Op::ReplaceArguments));
        }
        b"output_item.added" => {
            let key = out.index(record, "output_index");
            out.shows_start = key == Some(0);
            out.push(call_of(record.get("item")).map(|call| Op::Call(CallPiece { opens: true, key, ..call })));
        }
        b"output_item.done" => {
            let key = out.index(record, "output_index");
            read_items(&[record.get("item")], key, false, out);
            out.keep("item", record.get("item"));
        }
        _ => {}
    }
}

fn read_head(response: Value, out: &mut Reading) {
    out.id = response.get("id").string();
    out.model = response.get("model").string();
    out.time = response.get("created_at").of_kind(Kind::Number);
}

fn read_end(response: Value, event: &'static str, out: &mut Reading) {
    read_head(response, out);
    let items = out.objects(response, "output");
    read_items(&items, None, true, out);
    (out.ending, out.is_worth_keeping, out.shows_start) = (Ending::Marker, true, !items.is_empty());
    out.push(Op::FinishAs(event));
    if event != "failed" {
        out.finish(response.get("status"));
        out.finish(response.get("incomplete_details").get("reason"));
    }
    out.fail_on(response.get("error"), response.absent());
    let usage = response.get("usage");
    let totals = [
        (Figure::Prompt, "input_tokens"),
        (Figure::Completion, "output_tokens"),
        (Figure::Total, "total_tokens"),
        (Figure::Cost, "cost"),
    ];
    out.figures(usage, 1.0, &totals);
    let cache = [(Figure::Cached, "cached_tokens"), (Figure::CacheWrites, "cache_write_tokens")];
    out.figures(usage.get("input_tokens_details"), 1.0, &cache);
    out.figures(usage.get("output_tokens_details"), 1.0, &[(Figure::Reasoning, "reasoning_tokens")]);
}

fn read_items(items: &[Value], key: Option<i64>, everything: bool, out: &mut Reading) {
    let [mut text, mut thinking, mut refusal] = [const { Vec::new() }; 3];
    let mut calls = 0;
    for &item in items {
        let kind = item.get("type").text();
        if *kind == *b"message" {
            for part in out.objects(item, "content") {
                text.extend(out.string(part, "text"));
                refusal.extend(out.string(part, "refusal"));
            }
        } else if *kind == *b"reasoning" {
            for part in [out.objects(item, "summary"), out.objects(item, "content")].concat() {
                thinking.extend(out.string(part, "text"));
            }
        } else if let Some(call) = call_of(item) {
            read_call(item, CallPiece { restates: true, place: everything.then_some(calls), key, ..call }, out);
            calls += 1;
        } else {
            out.push(Op::Media);
            let answered = item.first_of(&["call_id", "approval_request_id"]).string();
            out.push(answered.filter(|_| *kind != *b"program").map(Op::CallAnswered));
        }
    }
    if everything && calls > 0 {
        out.push(Op::WithdrawUnlistedCalls);
    }
    for (channel, parts) in [(Channel::Thinking, thinking), (Channel::Text, text), (Channel::Refusal, refusal)] {
        out.replace(channel, parts, everything);
    }
}

fn read_call(item: Value, piece: CallPiece, out: &mut Reading) {
    out.push(Op::Call(piece));
    match item.first_of(&["arguments", "input", "action", "operation"]).operand() {
        Some(arguments) => out.push(Op::ReplaceArguments(arguments)),
        None if piece.kind == CallKind::BuiltIn => {
            out.push(Op::ArgumentsFrom(item.members_beyond(&ABOUT_THE_CALL).map(|(key, _)| key.1).collect()))
        }
        None => {}
    }
    if *item.get("status").text() == *b"incomplete" {
        out.push(Op::AbandonCall);
    }
    out.push(Op::CloseCall(None));
}

/// Only a call that the client may have to answer has a `call_id`. A built-in tool is named by its type.
fn call_of(item: Value) -> Option<CallPiece> {
    let mut id = item.get("call_id").filled();
    let is_hosted = || {
        *item.get("execution").text() == *b"server"
            || item.get("environment").get("type").text().starts_with(b"container")
    };
    let kind = match &*item.get("type").text() {
        b"function_call" => CallKind::Function,
        b"custom_tool_call" => CallKind::Custom,
        b"mcp_approval_request" => {
            id = item.get("id").filled();
            CallKind::Function
        }
        other if !other.ends_with(b"_call") || id.is_none() => return None,
        other if other == b"clock_call" || is_hosted() => CallKind::Server,
        _ => CallKind::BuiltIn,
    };
    let (name, namespace) = (item.first_of(&["name", "type"]).string(), item.first_of(&["namespace", "server_label"]));
    Some(CallPiece { id, name, namespace: namespace.string(), kind, ..CallPiece::default() })
}
