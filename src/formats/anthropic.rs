//! Anthropic's Messages.

use super::{CallKind, CallPiece, Channel, Ending, Figure, Meaning, Op, Reading, Rules, Value};
use crate::json::Kind;

pub static RULES: Rules = Rules {
    name: "anthropic",
    needs_opening: true,
    reasons: &[
        (Meaning::Stop, &["end_turn", "stop_sequence", "tool_use"]),
        (Meaning::Length, &["max_tokens", "model_context_window_exceeded"]),
        (Meaning::Filter, &["refusal"]),
        (Meaning::Failure, &["schema_enforcement_failed"]),
        // After each of these the client may ask the server to go on.
        (Meaning::Other, &["pause_turn", "compaction", "server_timeout"]),
    ],
    ..Rules::PLAIN
};

pub fn read(record: Value, kind: &[u8], out: &mut Reading) -> bool {
    match kind {
        b"message" if record.get("content").kind() == Kind::Array => {
            out.ending = Ending::IfAlone;
            read_message(record, Figure::Completion, out);
        }
        b"message_start" => read_message(record.get("message"), Figure::OpeningCompletion, out),
        b"content_block_start" => {
            let index = out.index(record, "index");
            // llama.cpp leaves the opening event out when the first token is half a character.
            out.shows_start = index == Some(0);
            out.push(index.map(Op::Block));
            read_block(record.get("content_block"), index, out);
        }
        b"content_block_delta" => read_delta(record, out),
        b"content_block_stop" => {
            out.within = out.index(record, "index");
            if record.get("incomplete").kind() == Kind::True {
                out.push(Op::DropBlock(out.within));
            }
            out.push(Op::CloseCall(out.within));
            out.push(out.within.map(Op::CloseBlock));
        }
        b"message_delta" => read_end(record.get("delta"), record.get("usage"), Figure::Completion, out),
        b"message_stop" => out.ending = Ending::Marker,
        _ => return false,
    }
    out.is_of(&RULES);
    true
}

fn read_message(message: Value, output: Figure, out: &mut Reading) {
    out.opens = true;
    out.id = message.get("id").string();
    out.model = message.get("model").string();
    for block in out.objects(message, "content") {
        read_block(block, None, out);
        out.push(Op::CloseCall(None));
    }
    read_end(message, message.get("usage"), output, out);
}

fn read_block(block: Value, key: Option<i64>, out: &mut Reading) {
    let kind = block.get("type").text();
    out.hides_tokens_if(matches!(&*kind, b"thinking" | b"fallback"));
    if *kind == *b"fallback" {
        out.model = block.get("to").get("model").string();
        out.push(Op::WithdrawCalls);
    } else if kind.ends_with(b"tool_use") {
        let kind = if *kind == *b"tool_use" { CallKind::Function } else { CallKind::Server };
        let [id, name, namespace] = ["id", "name", "toolset_name"].map(|key| block.get(key).string());
        out.push(Op::Call(CallPiece { opens: true, key, id, name, namespace, kind, ..CallPiece::default() }));
        out.push(block.get("input").operand().map(Op::DefaultArguments));
    }
    out.keep_in_place("block", block);
    match &*kind {
        b"text" => out.add(Channel::Text, block, "text"),
        b"thinking" => out.add(Channel::Thinking, block, "thinking"),
        b"tool_use" | b"fallback" => {}
        _ => out.push(Op::Media),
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

fn read_end(end: Value, usage: Value, output: Figure, out: &mut Reading) {
    out.is_worth_keeping = true;
    let explanation = end.get("stop_details").get("explanation").string();
    out.push(explanation.map(|text| Op::Replace { channel: Channel::Refusal, parts: vec![text], everything: true }));
    out.finish(end.get("stop_reason"));
    let counts = [
        (Figure::Uncached, "input_tokens"),
        (Figure::Cached, "cache_read_input_tokens"),
        (Figure::CacheWrites, "cache_creation_input_tokens"),
        (output, "output_tokens"),
        (Figure::Cost, "cost"),
    ];
    out.figures(usage, 1.0, &counts);
    out.figures(usage.get("output_tokens_details"), 1.0, &[(Figure::Reasoning, "thinking_tokens")]);
}
