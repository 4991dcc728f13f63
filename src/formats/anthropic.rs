//! Anthropic's Messages.

use super::{CallKind, CallPiece, Channel, Ending, Figure, Format, Op, Reading, Value};
use crate::json::Kind;

pub const EVENTS: [&[u8]; 6] = [
    b"message_start",
    b"content_block_start",
    b"content_block_delta",
    b"content_block_stop",
    b"message_delta",
    b"message_stop",
];

pub fn read_event(record: Value, name: &[u8], out: &mut Reading) {
    out.format = Some(Format::Anthropic);
    match name {
        b"message_start" => read_message(record.get("message"), out),
        b"content_block_start" => {
            let index = out.index(record, "index");
            out.push(index.map(Op::Block));
            read_block(record.get("content_block"), index, out);
        }
        b"content_block_delta" => read_delta(record, out),
        b"content_block_stop" => {
            out.within = out.index(record, "index");
            out.push(Op::CloseCall(out.within));
        }
        b"message_delta" => {
            out.finish(record.get("delta").get("stop_reason"));
            read_usage(record.get("usage"), out);
        }
        _ => out.ending = Ending::Marker,
    }
}

pub fn read_whole(record: Value, out: &mut Reading) {
    (out.format, out.ending) = (Some(Format::Anthropic), Ending::IfWholeBody);
    read_message(record, out);
}

fn read_message(message: Value, out: &mut Reading) {
    out.opens = true;
    out.id = message.get("id").string();
    out.model = message.get("model").string();
    for block in out.objects(message, "content") {
        read_block(block, None, out);
        out.push(Op::CloseCall(None));
    }
    out.finish(message.get("stop_reason"));
    read_usage(message.get("usage"), out);
}

fn read_block(block: Value, key: Option<i64>, out: &mut Reading) {
    match &*block.get("type").text() {
        b"fallback" => out.model = block.get("to").get("model").string(),
        kind if kind.ends_with(b"tool_use") => {
            let kind = if kind == b"tool_use" { CallKind::Function } else { CallKind::Server };
            let (id, name) = (block.get("id").string(), block.get("name").string());
            out.push(Op::Call(CallPiece { opens: true, key, id, name, arguments: None, kind }));
            out.push(block.get("input").operand().map(Op::DefaultArguments));
        }
        _ => {}
    }
    out.keep_in_place("block", block);
    match &*block.get("type").text() {
        b"text" => out.add(Channel::Text, block, "text"),
        b"thinking" => out.add(Channel::Thinking, block, "thinking"),
        _ => {}
    }
}

fn read_delta(record: Value, out: &mut Reading) {
    let delta = record.get("delta");
    out.within = out.index(record, "index");
    out.expect(delta, Kind::Object, "delta");
    match &*delta.get("type").text() {
        b"text_delta" => out.add(Channel::Text, delta, "text"),
        b"thinking_delta" => out.add(Channel::Thinking, delta, "thinking"),
        b"input_json_delta" => {
            let arguments = out.string(delta, "partial_json");
            out.push(Op::Call(CallPiece { key: out.within, arguments, ..CallPiece::default() }));
        }
        _ => out.keep("delta", delta),
    }
}

fn read_usage(usage: Value, out: &mut Reading) {
    let counts = [
        (Figure::Uncached, "input_tokens"),
        (Figure::Cached, "cache_read_input_tokens"),
        (Figure::CacheWrites, "cache_creation_input_tokens"),
        (Figure::Completion, "output_tokens"),
    ];
    out.figures(usage, 1.0, &counts);
    out.figures(usage.get("output_tokens_details"), 1.0, &[(Figure::Reasoning, "thinking_tokens")]);
}
