//! Amazon Bedrock's Converse and ConverseStream, as the dicts that boto3 yields.

use super::{CallKind, CallPiece, Channel, Ending, EndsBy, Figure, Meaning, Op, Reading, Rules, Value};
use crate::json::Kind;

pub static RULES: Rules = Rules {
    name: "bedrock-converse",
    ends_by: EndsBy::FinishReason,
    fails_by_block: true,
    needs_opening: true,
    has_trailing_counts: true,
    reasons: &[
        (Meaning::Stop, &["end_turn", "stop_sequence", "tool_use"]),
        (Meaning::Length, &["max_tokens", "model_context_window_exceeded"]),
        (Meaning::Filter, &["guardrail_intervened", "content_filtered"]),
        (Meaning::Failure, &["malformed_model_output", "malformed_tool_use"]),
    ],
    ..Rules::PLAIN
};

const EVENTS: [&str; 6] =
    ["messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop", "metadata"];
const EXCEPTIONS: [&str; 5] = [
    "internalServerException",
    "modelStreamErrorException",
    "validationException",
    "throttlingException",
    "serviceUnavailableException",
];

pub fn read(record: Value, _: &[u8], out: &mut Reading) -> bool {
    // An event has one key, which is its type. InvokeModel adds its metrics to the last.
    let mut members = record.members_beyond(&["amazon-bedrock-invocationMetrics"]);
    match (members.next(), members.next()) {
        (Some((name, error)), None) if name.is_among(&EXCEPTIONS) => {
            out.push(error.operand().map(|error| Op::Fail(error, Some(name.1))));
            out.fails = true;
            return true;
        }
        (Some((name, event)), None) if name.is_among(&EVENTS) && event.kind() == Kind::Object => {
            match EVENTS.into_iter().find(|known| name.is_among(&[known])).unwrap_or_default() {
                "metadata" if !event.has_any(&["usage", "metrics"]) => return false,
                name => read_event(event, name, out),
            }
        }
        _ if record.get("stopReason").exists() && record.get("output").kind() == Kind::Object => {
            read_whole(record, out)
        }
        _ => return false,
    }
    out.is_of(&RULES);
    true
}

fn read_event(event: Value, name: &str, out: &mut Reading) {
    let index = out.index(event, "contentBlockIndex");
    match name {
        "messageStart" => out.opens = true,
        "contentBlockStart" => {
            out.push(index.map(Op::Block));
            read_block(event.get("start"), index, out);
        }
        "contentBlockDelta" => {
            (out.within, out.may_open_block) = (index, !event.get("delta").get("toolUse").exists());
            read_delta(event.get("delta"), index, out)
        }
        // A block of text has no event for its start, so only its end shows where the next begins.
        "contentBlockStop" => {
            out.push(Op::CloseCall(index));
            out.push(index.map(Op::CloseBlock));
            out.keep_in_place("stop", event.get("contentBlockIndex"));
        }
        "messageStop" => {
            out.is_worth_keeping = true;
            out.finish(event.get("stopReason"));
        }
        _ => {
            (out.ending, out.is_worth_keeping) = (Ending::IfFinished, true);
            read_figures(event, out);
        }
    }
}

fn read_whole(record: Value, out: &mut Reading) {
    (out.opens, out.ending) = (true, Ending::Marker);
    for block in out.objects(record.get("output").get("message"), "content") {
        read_block(block, None, out);
        out.push(Op::CloseCall(None));
    }
    out.finish(record.get("stopReason"));
    read_figures(record, out);
}

fn read_block(block: Value, key: Option<i64>, out: &mut Reading) {
    let call = block.get("toolUse");
    if out.expect(call, Kind::Object, "toolUse") {
        let kind = if *call.get("type").text() == *b"server_tool_use" { CallKind::Server } else { CallKind::Function };
        let (id, name) = (call.get("toolUseId").string(), call.get("name").string());
        let arguments = call.get("input").operand();
        out.push(Op::Call(CallPiece { opens: true, key, id, name, arguments, kind, ..CallPiece::default() }));
    }
    out.fail_on(block.get("image").get("error"), block.absent());
    out.keep_in_place("block", block);
    out.add(Channel::Thinking, block.get("reasoningContent").get("reasoningText"), "text");
    out.add(Channel::Text, block, "text");
    for part in out.objects(block.get("citationsContent"), "content") {
        out.add(Channel::Text, part, "text");
    }
    if block.has_keys_beyond(&["text", "toolUse", "reasoningContent", "citationsContent"]) {
        out.push(Op::Media);
    }
}

fn read_delta(delta: Value, key: Option<i64>, out: &mut Reading) {
    out.expect(delta, Kind::Object, "delta");
    out.add(Channel::Thinking, delta.get("reasoningContent"), "text");
    out.add(Channel::Text, delta, "text");
    if let Some(arguments) = out.string(delta.get("toolUse"), "input") {
        out.push(Op::Call(CallPiece { key, arguments: Some(arguments), ..CallPiece::default() }));
    }
    out.hides_tokens_if(delta.has_keys_beyond(&["text", "toolUse"]));
    out.fail_on(delta.get("image").get("error"), delta.absent());
    if delta.has_keys_beyond(&["text", "toolUse", "reasoningContent"])
        || delta.get("reasoningContent").has_keys_beyond(&["text"])
    {
        out.keep("delta", delta);
    }
}

fn read_figures(parent: Value, out: &mut Reading) {
    let counts = [
        (Figure::Uncached, "inputTokens"),
        (Figure::Cached, "cacheReadInputTokenCount"),
        (Figure::CacheWrites, "cacheWriteInputTokenCount"),
        (Figure::Cached, "cacheReadInputTokens"),
        (Figure::CacheWrites, "cacheWriteInputTokens"),
        (Figure::Completion, "outputTokens"),
    ];
    out.figures(parent.get("usage"), 1.0, &counts);
    out.figures(parent.get("metrics"), 1e3, &[(Figure::TotalSeconds, "latencyMs")]);
}
