//! OpenAI's chat completions with their dialects, and the legacy completions.

use super::{CallKind, CallPiece, Channel, Ending, Figure, Format, Op, Reading, Value};
use crate::json::{Kind, NodeId};

/// Fields of a message that some provider wants back in the next request.
const RETURNED_FIELDS: [&str; 5] =
    ["reasoning_details", "thinking_blocks", "reasoning_opaque", "extra_content", "audio"];

pub fn read(record: Value, object: &[u8], out: &mut Reading) {
    let is_legacy = object == b"text_completion";
    out.format = Some(if is_legacy { Format::OpenAiCompletions } else { Format::OpenAiChat });
    out.only_family_known = true;
    out.id = record.get("id").string();
    out.model = record.get("model").string();
    out.time = record.get("created").of_kind(Kind::Number);
    out.fingerprint = record.get("system_fingerprint").string();
    for choice in out.objects(record, "choices") {
        read_choice(choice, out);
    }

    let groq = record.get("x_groq");
    out.from_groq = groq.exists();
    out.fail_on(groq.get("error"));
    read_usage(groq.get("usage"), out);
    read_usage(record.get("usage"), out);
    read_usage(record.get("time_info"), out);
    read_timings(record.get("timings"), out);
}

fn read_choice(choice: Value, out: &mut Reading) {
    let index = out.index(choice, "index");
    out.push(Op::Choice(index.unwrap_or(0)));
    out.has_choice = true;
    let (delta, message) = (choice.get("delta"), choice.get("message"));
    if out.expect(delta, Kind::Object, "delta") {
        read_message(delta, out);
    } else if out.expect(message, Kind::Object, "message") {
        (out.is_whole, out.ending) = (true, Ending::IfWholeBody);
        out.push(Op::ForgetCalls);
        read_message(message, out);
    } else if choice.get("text").exists() {
        (out.format, out.only_family_known) = (Some(Format::OpenAiCompletions), false);
        out.ending = Ending::IfWholeBody;
        out.add(Channel::Text, choice, "text");
    }
    out.keep("logprobs", choice.get("logprobs"));
    out.finish(choice.get("finish_reason"));
    out.fail_on(choice.get("error"));
}

fn read_message(message: Value, out: &mut Reading) {
    (out.format, out.only_family_known) = (Some(Format::OpenAiChat), false);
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
        if out.is_whole {
            out.replace(channel, parts, true);
        } else {
            out.ops.extend(parts.into_iter().map(|part| Op::Add(channel, part)));
        }
    }

    for call in out.objects(message, "tool_calls") {
        read_call(call, out);
    }
    let legacy = message.get("function_call");
    if legacy.get("name").filled().is_some() || legacy.get("arguments").filled().is_some() {
        let (name, arguments) = (legacy.get("name").string(), legacy.get("arguments").operand());
        out.push(Op::Call(CallPiece { name, arguments, ..CallPiece::default() }));
        out.keep("function_call", legacy.get("name"));
    }
    for field in RETURNED_FIELDS {
        out.keep(field, message.get(field));
    }
}

/// Some servers send the same thinking under several names, so only one is taken.
fn read_thinking(message: Value, out: &mut Reading) -> Vec<NodeId> {
    for field in ["reasoning_content", "reasoning"] {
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
        _ => out.keep("content_part", part),
    }
}

fn read_call(call: Value, out: &mut Reading) {
    let (function, custom) = (call.get("function"), call.get("custom"));
    out.expect(function, Kind::Object, "function");
    let piece = CallPiece {
        opens: out.is_whole,
        key: out.index(call, "index"),
        id: call.get("id").string(),
        name: function.or(custom).get("name").string(),
        arguments: function.get("arguments").or(custom.get("input")).operand(),
        kind: if custom.exists() { CallKind::Custom } else { CallKind::Function },
    };
    out.push(Op::Call(piece));
    if call.has_keys_beyond(&["index", "id", "type", "function", "custom"]) {
        out.keep("call", call);
    }
}

fn read_usage(usage: Value, out: &mut Reading) {
    // Vendors' names come first, so that the standard ones win.
    let figures = [
        (Figure::Cached, "cached_tokens"),
        (Figure::Cached, "prompt_cache_hit_tokens"),
        (Figure::Reasoning, "reasoning_tokens"),
        (Figure::Prompt, "prompt_tokens"),
        (Figure::Completion, "completion_tokens"),
        (Figure::GenerationSeconds, "completion_time"),
        (Figure::PromptSeconds, "prompt_time"),
        (Figure::TotalSeconds, "total_time"),
    ];
    out.figures(usage, 1.0, &figures);
    out.figures(usage.get("prompt_tokens_details"), 1.0, &[(Figure::Cached, "cached_tokens")]);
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
