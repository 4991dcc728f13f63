//! OpenAI's Responses. Deltas are a preview: a finished item, and at last the finished output,
//! replace what was streamed unless they are empty.

use super::{CallKind, CallPiece, Channel, Ending, Figure, Format, Op, Reading, Value};
use crate::json::Kind;

pub fn read_event(record: Value, name: &[u8], out: &mut Reading) {
    out.format = Some(Format::OpenAiResponses);
    match name {
        b"created" | b"queued" | b"in_progress" => {
            out.opens = name == b"created";
            read_head(record.get("response"), out);
        }
        b"completed" => read_end(record.get("response"), "completed", out),
        b"incomplete" => read_end(record.get("response"), "incomplete", out),
        b"failed" => read_end(record.get("response"), "failed", out),
        b"output_text.delta" => {
            out.add(Channel::Text, record, "delta");
            out.keep("logprobs", record.get("logprobs"));
        }
        b"refusal.delta" => out.add(Channel::Refusal, record, "delta"),
        b"reasoning_text.delta" | b"reasoning_summary_text.delta" => out.add(Channel::Thinking, record, "delta"),
        b"function_call_arguments.delta" | b"custom_tool_call_input.delta" => {
            let (key, arguments) = (out.index(record, "output_index"), out.string(record, "delta"));
            out.push(Op::Call(CallPiece { key, arguments, ..CallPiece::default() }));
        }
        b"output_item.added" => {
            let key = out.index(record, "output_index");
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

pub fn read_whole(record: Value, out: &mut Reading) {
    (out.format, out.opens) = (Some(Format::OpenAiResponses), true);
    match &*record.get("status").text() {
        b"queued" | b"in_progress" => read_head(record, out),
        _ => read_end(record, "completed", out),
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
    if items.iter().any(|&item| call_of(item).is_some()) {
        out.push(Op::ForgetCalls);
    }
    read_items(&items, None, true, out);
    out.keep("output", response.get("output"));

    out.ending = Ending::Marker;
    out.push(Op::FinishAs(event));
    if event != "failed" {
        out.finish(response.get("status"));
        out.finish(response.get("incomplete_details").get("reason"));
    }
    out.fail_on(response.get("error"));
    let usage = response.get("usage");
    out.figures(usage, 1.0, &[(Figure::Prompt, "input_tokens"), (Figure::Completion, "output_tokens")]);
    out.figures(usage.get("input_tokens_details"), 1.0, &[(Figure::Cached, "cached_tokens")]);
    out.figures(usage.get("output_tokens_details"), 1.0, &[(Figure::Reasoning, "reasoning_tokens")]);
}

fn read_items(items: &[Value], key: Option<i64>, everything: bool, out: &mut Reading) {
    let [mut text, mut thinking, mut refusal] = [const { Vec::new() }; 3];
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
        } else if kind.ends_with(b"_call_output") {
            out.push(item.get("call_id").string().map(Op::CallAnswered));
        } else if let Some(call) = call_of(item) {
            let arguments =
                item.get("arguments").or(item.get("input")).or(item.get("action")).or(item.get("operation"));
            out.push(Op::Call(CallPiece { opens: everything, key, ..call }));
            out.push(arguments.or(item.get("actions")).operand().map(Op::ReplaceArguments));
            out.push(Op::CloseCall(None));
        }
    }
    for (channel, parts) in [(Channel::Thinking, thinking), (Channel::Text, text), (Channel::Refusal, refusal)] {
        out.replace(channel, parts, everything);
    }
}

/// Only a call that the client must answer has a `call_id`. A built-in tool is named by its type.
fn call_of(item: Value) -> Option<CallPiece> {
    let (kind, id) = (item.get("type").text(), item.get("call_id").filled());
    let is_call = *kind == *b"function_call"
        || kind.ends_with(b"_call") && id.is_some() && *item.get("execution").text() != *b"server";
    is_call.then(|| CallPiece {
        id,
        name: item.get("name").or(item.get("type")).string(),
        kind: if *kind == *b"custom_tool_call" { CallKind::Custom } else { CallKind::Function },
        ..CallPiece::default()
    })
}
