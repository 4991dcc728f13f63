//! Cohere's chat, version 2. Its plan for calling tools counts as thinking.

use super::{CallPiece, Channel, Ending, Figure, Meaning, Op, Reading, Rules, Value};
use crate::json::Kind;

pub static RULES: Rules = Rules {
    name: "cohere",
    needs_opening: true,
    reasons: &[
        (Meaning::Stop, &["complete", "stop_sequence", "tool_call"]),
        (Meaning::Length, &["max_tokens"]),
        (Meaning::Failure, &["error", "timeout"]),
    ],
    ..Rules::PLAIN
};

pub fn read(record: Value, kind: &[u8], out: &mut Reading) -> bool {
    let message = || record.get("delta").get("message");
    match kind {
        b"" if is_whole(record) => read_whole(record, out),
        b"message-start" => (out.opens, out.id) = (true, record.get("id").string()),
        b"content-start" => {
            let index = out.index(record, "index");
            out.push(index.map(Op::Block));
            out.keep_in_place("block", message().get("content").get("type"));
            read_content(message().get("content"), out);
        }
        b"content-delta" => {
            out.within = out.index(record, "index");
            read_content(message().get("content"), out);
            out.keep("logprobs", record.get("logprobs"));
        }
        b"content-end" => {
            let index = out.index(record, "index");
            out.push(index.map(Op::CloseBlock));
        }
        b"tool-plan-delta" => read_plan(message(), out),
        b"tool-call-start" | b"tool-call-delta" | b"tool-call-end" => {
            let key = out.index(record, "index");
            read_call_event(message().get("tool_calls"), kind, key, out);
        }
        b"citation-start" => out.keep("citation", message().get("citations")),
        b"citation-end" => {}
        b"message-end" => {
            (out.ending, out.is_worth_keeping) = (Ending::Marker, true);
            out.fail_on(record.get("delta").get("error"), record.absent());
            read_end(record.get("delta"), out);
        }
        _ => return false,
    }
    out.is_of(&RULES);
    true
}

fn is_whole(record: Value) -> bool {
    let message = || record.get("message");
    record.get("finish_reason").string().is_some()
        && message().get("role").exists()
        && message().get("content").string().is_none()
        && !record.get("done").exists()
}

fn read_whole(record: Value, out: &mut Reading) {
    (out.opens, out.ending, out.id) = (true, Ending::Marker, record.get("id").string());
    let message = record.get("message");
    read_plan(message, out);
    for content in out.objects(message, "content") {
        out.keep_in_place("block", content.get("type"));
        read_content(content, out);
    }
    for call in out.objects(message, "tool_calls") {
        read_call(call, true, None, out);
        out.push(Op::CloseCall(None));
    }
    message.get("citations").items().for_each(|citation| out.keep("citation", citation));
    out.keep("logprobs", record.get("logprobs"));
    read_end(record, out);
}

fn read_content(content: Value, out: &mut Reading) {
    out.expect(content, Kind::Object, "content");
    out.hides_tokens_if(content.get("thinking").exists());
    out.add(Channel::Thinking, content, "thinking");
    out.add(Channel::Text, content, "text");
}

fn read_plan(message: Value, out: &mut Reading) {
    if message.get("tool_plan").exists() {
        out.push(Op::ThinkingField("tool_plan"));
        out.add(Channel::Thinking, message, "tool_plan");
    }
}

fn read_call_event(call: Value, kind: &[u8], key: Option<i64>, out: &mut Reading) {
    // Calls are counted apart from the content, so their blocks get the numbers below 0.
    let block = key.map(|key| !key);
    if kind == b"tool-call-end" {
        out.push(Op::CloseCall(key));
        out.push(block.map(Op::CloseBlock));
    } else if kind == b"tool-call-start" {
        out.push(block.map(Op::Block));
        read_call(call, true, key, out);
    } else {
        out.within = block;
        read_call(call, false, key, out);
    }
}

fn read_call(call: Value, opens: bool, key: Option<i64>, out: &mut Reading) {
    out.expect(call, Kind::Object, "tool_calls");
    let function = call.get("function");
    let (id, name) = (call.get("id").string(), function.get("name").string());
    let arguments = function.get("arguments").operand();
    out.push(Op::Call(CallPiece { opens, key, id, name, arguments, ..CallPiece::default() }));
}

fn read_end(end: Value, out: &mut Reading) {
    out.finish(end.get("finish_reason"));
    // The count goes on past a stop sequence.
    out.hides_tokens_if(*end.get("finish_reason").text() == *b"STOP_SEQUENCE");
    let counts = [
        (Figure::Prompt, "input_tokens"),
        (Figure::Completion, "output_tokens"),
        (Figure::Reasoning, "reasoning_tokens"),
    ];
    out.figures(end.get("usage").get("tokens"), 1.0, &counts);
    out.figures(end.get("usage"), 1.0, &[(Figure::Cached, "cached_tokens")]);
}
