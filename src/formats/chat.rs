//! OpenAI's chat completions with their dialects, and the legacy completions.

use super::{
    CallKind, CallPiece, Channel, Dialect, Ending, EndsBy, Figure, Meaning, Op, Reading, Rules, ToldApartBy, Value,
};
use crate::json::{Kind, NodeId};

const BOTH: Rules = Rules {
    told_apart_by: ToldApartBy::Id,
    ends_by: EndsBy::DoneMarker,
    goes_on_after_error: true,
    may_hide_reasoning: true,
    reasons: &[
        (Meaning::Stop, &["stop", "tool_calls", "function_call", "eos", "eos_token"]),
        (Meaning::Length, &["length", "model_length"]),
        (Meaning::Filter, &["content_filter", "sensitive"]),
        (Meaning::Failure, &["error", "abort", "aborted", "network_error", "insufficient_system_resource"]),
    ],
    dialect,
    ..Rules::PLAIN
};
pub static CHAT: Rules = Rules { name: "openai-chat", opens_with_role: true, ..BOTH };
pub static COMPLETIONS: Rules = Rules { name: "openai-completions", sibling: Some(&CHAT), ..BOTH };

/// The fields that say nothing of a record's format, or that an operation carries.
const OF_A_CHUNK: [&str; 12] = [
    "id",
    "object",
    "created",
    "model",
    "choices",
    "usage",
    "system_fingerprint",
    "service_tier",
    "obfuscation",
    "timings",
    "x_groq",
    "time_info",
];
const OF_A_CHOICE: [&str; 7] =
    ["index", "delta", "message", "text", "logprobs", "finish_reason", "content_filter_results"];
const OF_A_MESSAGE: [&str; 10] = [
    "role",
    "content",
    "refusal",
    "tool_calls",
    "function_call",
    "reasoning_content",
    "reasoning",
    "reasoning_text",
    "name",
    "channel",
];

fn dialect(fingerprint: &[u8], model: &[u8]) -> Dialect {
    if fingerprint == b"fp_ollama" {
        Dialect::REUSES_IDS | Dialect::ALWAYS_SENDS_DONE | Dialect::STOPS_SILENTLY | Dialect::COUNTS_EXACTLY
    } else if model.starts_with(b"groq/") {
        Dialect::CHANGES_IDS | Dialect::HIDES_TOKENS | Dialect::OMITS_ROLE
    } else if model.starts_with(b"@cf/") {
        Dialect::OMITS_ROLE
    } else {
        Dialect::NONE
    }
}

/// Other records have `choices` or a `usage` too: a quiz, an embedding, our own `to_dict()`.
fn has_marks(record: Value, object: &[u8]) -> bool {
    let is_choice = |choice: Value| choice.has_any(&OF_A_CHOICE);
    let (choices, usage) = (record.get("choices"), record.get("usage"));
    object.starts_with(b"chat.completion")
        || object == b"text_completion"
        || record.get("x_groq").exists()
        || choices.exists() && record.get("created").exists()
        || choices.items().next().map_or(choices.exists(), is_choice) && !record.get("format").exists()
        || usage.exists() && object.is_empty() && !record.has_keys_beyond(&OF_A_CHUNK)
}

pub fn read(record: Value, _: &[u8], out: &mut Reading) -> bool {
    let object = record.get("object").text();
    if !has_marks(record, &object) {
        return false;
    }
    out.is_of(if *object == *b"text_completion" { &COMPLETIONS } else { &CHAT });
    out.only_family_known = true;
    out.id = record.get("id").string();
    out.model = record.get("model").string();
    out.time = record.get("created").of_kind(Kind::Number);
    out.fingerprint = record.get("system_fingerprint").string();
    let choices = out.objects(record, "choices");
    for &choice in &choices {
        read_choice(choice, *object == *b"chat.completion.chunk", out);
    }

    let (usage, groq) = (record.get("usage"), record.get("x_groq"));
    if groq.exists() {
        out.dialect = Dialect::CHANGES_IDS;
        out.fail_on(groq.get("error"), record.absent());
    }
    // Perplexity counts what its search took.
    out.hides_tokens_if(record.get("citations").exists());
    [groq.get("usage"), usage, record.get("time_info")].into_iter().for_each(|usage| read_usage(usage, out));
    read_timings(record.get("timings"), out);
    out.figures(record, 1.0, &[(Figure::Cost, "cost")]);
    // Counts that come with text are running ones, and a later record has the last.
    let has_text = |choice: &Value| {
        let texts = ["content", "reasoning_content", "reasoning"];
        texts.iter().any(|key| choice.get("delta").get(key).filled().is_some())
    };
    out.is_worth_keeping |= choices.is_empty()
        || usage.exists() && !choices.iter().any(has_text)
        || record.members_beyond(&OF_A_CHUNK).any(|(_, value)| value.is_container());
    true
}

fn read_choice(choice: Value, is_chunk: bool, out: &mut Reading) {
    let index = out.index(choice, "index");
    out.push(Op::Choice(index.unwrap_or(0)));
    out.has_choice = true;
    let (delta, message, reason) = (choice.get("delta"), choice.get("message"), choice.get("finish_reason"));
    let (has_delta, has_reason) = (out.expect(delta, Kind::Object, "delta"), reason.filled().is_some());
    // Perplexity's whole body has its answer in `message`, beside an empty `delta`.
    let is_delta_blank =
        || !delta.members_beyond(&["role"]).any(|(_, value)| value.filled().is_some() || value.is_container());
    if has_delta && !(has_reason && message.kind() == Kind::Object && is_delta_blank()) {
        read_message(delta, false, out);
    } else if out.expect(message, Kind::Object, "message") {
        (out.is_whole, out.shows_start) = (!has_delta && !is_chunk, has_reason);
        out.ending = if out.is_whole { Ending::IfAlone } else { Ending::IfAloneAndFinished };
        out.push((!has_reason).then_some(Op::Fragments));
        read_message(message, has_reason, out);
    } else if choice.get("text").exists() {
        out.is_of(&COMPLETIONS);
        (out.only_family_known, out.ending) = (false, Ending::IfAloneAndFinished);
        out.add(Channel::Text, choice, "text");
    }
    out.keep("logprobs", choice.get("logprobs"));
    out.finish(reason);
    for parent in [choice.get("provider_specific_fields"), choice] {
        out.push(parent.get("native_finish_reason").string().map(Op::NativeFinish));
    }
    out.fail_on(choice.get("error"), choice.absent());
    out.is_worth_keeping |= has_reason || choice.members_beyond(&OF_A_CHOICE).any(|(_, value)| value.is_container());
}

/// With `is_final`, the message replaces what was streamed.
fn read_message(message: Value, is_final: bool, out: &mut Reading) {
    out.is_of(&CHAT);
    out.only_family_known = false;
    out.has_role |= message.get("role").filled().is_some();
    let [mut text, mut thinking, mut refusal] = [Vec::new(), read_thinking(message, out), Vec::new()];
    if message.get("content").kind() == Kind::Array {
        for part in out.objects(message, "content") {
            read_content_part(part, &mut text, &mut thinking, out);
        }
    } else {
        text.extend(out.string(message, "content"));
    }
    refusal.extend(out.string(message, "refusal"));
    for (channel, parts) in [(Channel::Thinking, thinking), (Channel::Text, text), (Channel::Refusal, refusal)] {
        if is_final {
            out.replace(channel, parts, true);
        } else {
            out.ops.extend(parts.into_iter().map(|part| Op::Add(channel, part)));
        }
    }

    let calls = out.objects(message, "tool_calls");
    for (place, &call) in calls.iter().enumerate() {
        read_call(call, is_final.then_some(place), out);
    }
    out.push((is_final && !calls.is_empty()).then_some(Op::WithdrawUnlistedCalls));
    let legacy = message.get("function_call");
    if legacy.get("name").filled().is_some() || legacy.get("arguments").filled().is_some() {
        let piece =
            CallPiece { place: is_final.then_some(0), name: legacy.get("name").string(), ..CallPiece::default() };
        push_call(piece, legacy.get("arguments"), out);
        out.keep("function_call", legacy.get("name"));
    }
    for (key, value) in message.members_beyond(&OF_A_MESSAGE) {
        if value.is_container() || value.filled().is_some() {
            out.push(Op::KeepMember(key.1));
        }
        if key.is_among(&["audio", "images"]) && (value.kind() == Kind::Object || value.items().next().is_some()) {
            out.push(Op::Media);
        }
    }
}

/// Some servers send the same thinking under several names, so only one is taken.
fn read_thinking(message: Value, out: &mut Reading) -> Vec<NodeId> {
    for field in ["reasoning_content", "reasoning", "reasoning_text"] {
        if let Some(thinking) = out.string(message, field).and(message.get(field).filled()) {
            out.push(Op::ThinkingField(field));
            return vec![thinking];
        }
    }
    let details = message.get("reasoning_details").items();
    details.filter_map(|detail| detail.get("text").or(detail.get("summary")).string()).collect()
}

fn read_content_part(part: Value, text: &mut Vec<NodeId>, thinking: &mut Vec<NodeId>, out: &mut Reading) {
    match &*part.get("type").text() {
        b"text" => text.extend(out.string(part, "text")),
        b"thinking" => {
            let inner = part.get("thinking");
            thinking.extend(inner.string());
            thinking.extend(inner.items().filter_map(|piece| piece.get("text").string()));
            out.push(Op::ThinkingField("content"));
            out.keep("thinking_signature", part.get("signature"));
        }
        _ => {
            out.push(Op::Media);
            out.keep("content_part", part);
        }
    }
}

fn read_call(call: Value, place: Option<usize>, out: &mut Reading) {
    let (function, custom) = (call.get("function"), call.get("custom"));
    // Some gateways write an empty `custom` beside every function.
    let is_custom = !function.exists() || custom.get("name").filled().or(custom.get("input").filled()).is_some();
    let custom = if is_custom { custom } else { custom.absent() };
    out.expect(function, Kind::Object, "function");
    let piece = CallPiece {
        opens: out.is_whole && !call.get("index").exists(),
        place,
        key: out.index(call, "index"),
        id: call.get("id").string(),
        name: function.or(custom).get("name").string(),
        kind: if custom.exists() { CallKind::Custom } else { CallKind::Function },
        ..CallPiece::default()
    };
    push_call(piece, function.get("arguments").or(custom.get("input")), out);
    if call.has_keys_beyond(&["index", "id", "type", "function", "custom"]) {
        out.keep("call", call);
    }
}

fn push_call(piece: CallPiece, arguments: Value, out: &mut Reading) {
    if piece.place.is_some() {
        out.push(Op::Call(piece));
        out.push(arguments.operand().map(Op::ReplaceArguments));
    } else {
        out.push(Op::Call(CallPiece { arguments: arguments.operand(), ..piece }));
    }
}

fn read_usage(usage: Value, out: &mut Reading) {
    if !usage.exists() {
        return;
    }
    let details = usage.first_of(&["prompt_tokens_details", "prompt_token_details"]);
    // Databricks gives Anthropic's name, with a 0 whether or not there is a cache.
    if !details.get("cached_tokens").exists() && usage.get("cache_read_input_tokens").integer() != Some(0) {
        out.figures(usage, 1.0, &[(Figure::Cached, "cache_read_input_tokens")]);
    }
    // Vendors' names come first, so that the standard ones win.
    let figures = [
        (Figure::Cached, "num_cached_tokens"),
        (Figure::Cached, "cached_tokens"),
        (Figure::Cached, "prompt_cache_hit_tokens"),
        (Figure::Reasoning, "reasoning_tokens"),
        (Figure::CacheWrites, "cache_creation_input_tokens"),
        (Figure::Cost, "estimated_cost"),
        (Figure::Cost, "cost"),
        (Figure::Total, "total_tokens"),
        (Figure::Prompt, "prompt_tokens"),
        (Figure::Completion, "completion_tokens"),
        (Figure::GenerationSeconds, "completion_time"),
        (Figure::PromptSeconds, "prompt_time"),
        (Figure::TotalSeconds, "total_time"),
    ];
    out.figures(usage, 1.0, &figures);
    out.figures(usage.get("cost"), 1.0, &[(Figure::Cost, "total_cost")]);
    let writes = ["cache_creation_input_tokens", "cache_creation_tokens", "cache_write_tokens"];
    out.figures(details, 1.0, &writes.map(|name| (Figure::CacheWrites, name)));
    out.figures(details, 1.0, &[(Figure::Cached, "cached_tokens")]);
    out.figures(usage.get("completion_tokens_details"), 1.0, &[(Figure::Reasoning, "reasoning_tokens")]);
}

fn read_timings(timings: Value, out: &mut Reading) {
    let figures = [
        (Figure::TimedPrompt, "prompt_n"),
        (Figure::TimedCache, "cache_n"),
        (Figure::TimedCompletion, "predicted_n"),
        (Figure::ClaimedPromptSpeed, "prompt_per_second"),
    ];
    out.figures(timings, 1.0, &figures);
    out.figures(timings, 1e3, &[(Figure::GenerationSeconds, "predicted_ms"), (Figure::PromptSeconds, "prompt_ms")]);
}
