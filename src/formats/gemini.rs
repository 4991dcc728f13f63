//! Gemini's `generateContent` and `streamGenerateContent`. Google's Python SDK spells the names in snake_case.

use super::{CallPiece, Channel, EndsBy, Figure, Meaning, Op, Reading, Rules, ToldApartBy, Value};
use crate::json::Kind;

pub static RULES: Rules = Rules {
    name: "gemini",
    told_apart_by: ToldApartBy::Id,
    ends_by: EndsBy::FinishReason,
    reasons: &[
        (Meaning::Stop, &["stop"]),
        (Meaning::Length, &["max_tokens", "continuation"]),
        (
            Meaning::Filter,
            &["safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "escalation"],
        ),
        (
            Meaning::Filter,
            &["image_safety", "image_prohibited_content", "image_recitation", "model_armor", "jailbreak"],
        ),
        (Meaning::Failure, &["malformed_function_call", "unexpected_tool_call", "too_many_tool_calls", "no_image"]),
        (Meaning::Failure, &["malformed_response", "missing_thought_signature", "pup_limited_disabled"]),
        (Meaning::Other, &["other", "image_other"]),
    ],
    ..Rules::PLAIN
};

/// Google's REST clients can ask for enums as numbers, counted from 1. Vertex AI has numbers of its own.
const NUMBERED: &str = "STOP MAX_TOKENS SAFETY RECITATION OTHER LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII \
    MALFORMED_FUNCTION_CALL IMAGE_SAFETY UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS";
const NUMBERED_BY_VERTEX: &str =
    "STOP MAX_TOKENS SAFETY RECITATION OTHER BLOCKLIST PROHIBITED_CONTENT SPII MALFORMED_FUNCTION_CALL MODEL_ARMOR";

pub fn read(record: Value, _: &[u8], out: &mut Reading) -> bool {
    let (usage, feedback) = (
        record.first_of(&["usageMetadata", "usage_metadata"]),
        record.first_of(&["promptFeedback", "prompt_feedback"]),
    );
    let candidates = record.get("candidates");
    let is_candidate = |item: Value| item.has_any(&["content", "finishReason", "finish_reason", "index"]);
    let has_marks = record.has_any(&["responseId", "modelVersion"]) && candidates.exists()
        || candidates.items().next().is_some_and(is_candidate)
        || feedback.exists()
        || record.get("usageMetadata").exists()
        || usage.has_any(&["prompt_token_count", "total_token_count", "traffic_type"]);
    if !has_marks {
        return false;
    }
    out.is_of(&RULES);
    out.id = record.first_of(&["responseId", "response_id"]).string();
    out.model = record.first_of(&["modelVersion", "model_version"]).string();
    out.time = record.first_of(&["createTime", "create_time"]).string();
    out.is_worth_keeping = feedback.exists() || !candidates.exists();
    out.hides_tokens_if(usage.has_any(&["toolUsePromptTokenCount", "tool_use_prompt_token_count"]));
    for candidate in out.objects(record, "candidates") {
        read_candidate(candidate, out);
    }
    let block = feedback.first_of(&["blockReason", "block_reason"]);
    if block.exists() && *block.text() != *b"BLOCKED_REASON_UNSPECIFIED" {
        (out.opens, out.has_choice) = (true, true);
        out.finish(block);
    }
    let counts = [
        (Figure::Prompt, "promptTokenCount"),
        (Figure::Prompt, "prompt_token_count"),
        (Figure::ToolPrompt, "toolUsePromptTokenCount"),
        (Figure::ToolPrompt, "tool_use_prompt_token_count"),
        (Figure::Cached, "cachedContentTokenCount"),
        (Figure::Cached, "cached_content_token_count"),
        (Figure::Answer, "candidatesTokenCount"),
        (Figure::Answer, "candidates_token_count"),
        (Figure::Reasoning, "thoughtsTokenCount"),
        (Figure::Reasoning, "thoughts_token_count"),
        (Figure::Total, "totalTokenCount"),
        (Figure::Total, "total_token_count"),
    ];
    out.figures(usage, 1.0, &counts);
    true
}

fn read_candidate(candidate: Value, out: &mut Reading) {
    let index = out.index(candidate, "index");
    out.push(Op::Choice(index.unwrap_or(0)));
    out.has_choice = true;
    out.is_worth_keeping |= candidate.has_keys_beyond(&["content", "index", "safetyRatings", "safety_ratings"]);
    out.expect(candidate.get("content"), Kind::Object, "content");
    for part in out.objects(candidate.get("content"), "parts") {
        read_part(part, out);
    }
    out.keep("logprobs", candidate.first_of(&["logprobsResult", "logprobs_result"]));

    let reason = candidate.first_of(&["finishReason", "finish_reason"]);
    // Only Vertex AI sends a time.
    let mut names = if out.time.is_some() { NUMBERED_BY_VERTEX } else { NUMBERED }.split(' ');
    match reason.integer().and_then(|number| names.nth(usize::try_from(number - 1).ok()?)) {
        Some(name) => out.push(Op::FinishAs(name)),
        _ if reason.integer() == Some(0) || *reason.text() == *b"FINISH_REASON_UNSPECIFIED" => {}
        _ => out.finish(reason),
    }
}

fn read_part(part: Value, out: &mut Reading) {
    let is_thought = part.get("thought").kind() == Kind::True;
    out.add(if is_thought { Channel::Thinking } else { Channel::Text }, part, "text");
    if part.has_keys_beyond(&["text", "thought"]) {
        let call = part.first_of(&["functionCall", "function_call"]);
        if out.expect(call, Kind::Object, "functionCall") {
            read_call(call, out);
        } else if part.has_keys_beyond(&["text", "thought", "thoughtSignature", "thought_signature"]) {
            out.push(Op::Media);
        }
        out.keep_in_place("part", part);
    }
}

fn read_call(call: Value, out: &mut Reading) {
    let (id, name, arguments) = (call.get("id").string(), call.get("name").filled(), call.get("args").operand());
    out.push(Op::Call(CallPiece { opens: name.is_some(), id, name, arguments, ..CallPiece::default() }));
    out.push(call.first_of(&["partialArgs", "partial_args"]).of_kind(Kind::Array).map(Op::PartialArguments));
    if call.first_of(&["willContinue", "will_continue"]).kind() != Kind::True {
        out.push(Op::CloseCall(None));
    }
}
