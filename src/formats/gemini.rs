//! Gemini's `generateContent` and `streamGenerateContent`.

use super::{CallPiece, Channel, Figure, Format, Op, Reading, Value};
use crate::json::Kind;

/// Google's REST clients can ask for enums as numbers, counted from 1.
const NUMBERED_REASONS: [&str; 10] = [
    "STOP",
    "MAX_TOKENS",
    "SAFETY",
    "RECITATION",
    "OTHER",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "MALFORMED_FUNCTION_CALL",
];

pub fn read(record: Value, out: &mut Reading) {
    out.format = Some(Format::Gemini);
    out.id = record.get("responseId").string();
    out.model = record.get("modelVersion").string();
    out.time = record.get("createTime").string();
    for candidate in out.objects(record, "candidates") {
        read_candidate(candidate, out);
    }
    let block = record.get("promptFeedback").get("blockReason");
    if block.exists() {
        (out.opens, out.has_choice) = (true, true);
        out.finish(block);
    }
    let counts = [
        (Figure::Prompt, "promptTokenCount"),
        (Figure::Cached, "cachedContentTokenCount"),
        (Figure::Answer, "candidatesTokenCount"),
        (Figure::Reasoning, "thoughtsTokenCount"),
    ];
    out.figures(record.get("usageMetadata"), 1.0, &counts);
}

fn read_candidate(candidate: Value, out: &mut Reading) {
    let index = out.index(candidate, "index");
    out.push(Op::Choice(index.unwrap_or(0)));
    out.has_choice = true;
    out.expect(candidate.get("content"), Kind::Object, "content");
    for part in out.objects(candidate.get("content"), "parts") {
        let is_thought = part.get("thought").kind() == Kind::True;
        out.add(if is_thought { Channel::Thinking } else { Channel::Text }, part, "text");
        if out.expect(part.get("functionCall"), Kind::Object, "functionCall") {
            read_call(part.get("functionCall"), out);
        }
        if part.has_keys_beyond(&["text", "thought"]) {
            out.keep_in_place("part", part);
        }
    }
    out.keep("logprobs", candidate.get("logprobsResult"));

    let reason = candidate.get("finishReason");
    match reason.integer() {
        Some(0) => {}
        Some(number @ 1..=10) => out.push(Op::FinishAs(NUMBERED_REASONS[number as usize - 1])),
        _ if *reason.text() == *b"FINISH_REASON_UNSPECIFIED" => {}
        _ => out.finish(reason),
    }
}

fn read_call(call: Value, out: &mut Reading) {
    let (id, name, arguments) = (call.get("id").string(), call.get("name").filled(), call.get("args").operand());
    out.push(Op::Call(CallPiece { opens: name.is_some(), id, name, arguments, ..CallPiece::default() }));
    out.push(call.get("partialArgs").of_kind(Kind::Array).map(Op::PartialArguments));
    if call.get("willContinue").kind() != Kind::True {
        out.push(Op::CloseCall(None));
    }
}
