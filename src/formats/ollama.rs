//! Ollama's `/api/chat` and `/api/generate`.

use super::{CallPiece, Channel, Dialect, Ending, Figure, Meaning, Op, Reading, Rules, ToldApartBy, Value};
use crate::json::Kind;

const BOTH: Rules = Rules {
    told_apart_by: ToldApartBy::Model,
    has_request_window: true,
    reasons: &[(Meaning::Stop, &["stop"]), (Meaning::Length, &["length"]), (Meaning::ModelLoad, &["load", "unload"])],
    dialect: |_, _| Dialect::STOPS_SILENTLY,
    ..Rules::PLAIN
};
pub static CHAT: Rules = Rules { name: "ollama-chat", ..BOTH };
pub static GENERATE: Rules = Rules { name: "ollama-generate", sibling: Some(&CHAT), ..BOTH };

/// A `done` or a `response` alone could be any program's.
fn has_marks(record: Value) -> bool {
    let has_text = || record.get("response").string().is_some() || record.get("message").kind() == Kind::Object;
    if record.get("done").exists() {
        return has_text()
            || record.has_any(&["model", "response", "done_reason", "eval_count"])
            || !record.has_keys_beyond(&["done", "created_at", "error"]);
    }
    // Some proxies leave `done` out while it is false.
    has_text()
        && record.get("created_at").string().is_some()
        && !record.has_keys_beyond(&["model", "created_at", "message", "response", "thinking"])
}

pub fn read(record: Value, _: &[u8], out: &mut Reading) -> bool {
    if !has_marks(record) {
        return false;
    }
    let message = record.get("message");
    let is_chat = out.expect(message, Kind::Object, "message");
    out.is_of(if is_chat { &CHAT } else { &GENERATE });
    out.only_family_known = !is_chat && !record.get("response").exists();
    out.model = record.get("model").string();
    out.time = record.get("created_at").string();

    let (body, text_key) = if is_chat { (message, "content") } else { (record, "response") };
    out.add(Channel::Thinking, body, "thinking");
    out.add(Channel::Text, body, text_key);
    for call in out.objects(body, "tool_calls") {
        let function = call.get("function");
        let (id, name) = (call.get("id").string(), function.get("name").string());
        let arguments = function.get("arguments").operand();
        out.push(Op::Call(CallPiece { opens: true, id, name, arguments, ..CallPiece::default() }));
        out.push(Op::CloseCall(None));
        out.keep("call", call);
    }
    out.keep("images", message.get("images"));
    if message.get("images").items().next().is_some() || record.get("image").filled().is_some() {
        out.push(Op::Media);
    }
    out.keep("logprobs", record.get("logprobs"));

    match record.get("done").kind() {
        Kind::True => read_done(record, out),
        Kind::False | Kind::Null => {}
        _ => out.push(Op::WrongType("done")),
    }
    true
}

fn read_done(record: Value, out: &mut Reading) {
    let reason = record.get("done_reason");
    (out.ending, out.is_worth_keeping) = (Ending::Marker, true);
    out.opens = matches!(&*reason.text(), b"load" | b"unload");
    out.finish(reason);
    let counts = [
        (Figure::Prompt, "prompt_eval_count"),
        (Figure::Cached, "prompt_eval_cached_count"),
        (Figure::Completion, "eval_count"),
    ];
    let nanoseconds = [
        (Figure::GenerationSeconds, "eval_duration"),
        (Figure::PromptSeconds, "prompt_eval_duration"),
        (Figure::LoadSeconds, "load_duration"),
        (Figure::TotalSeconds, "total_duration"),
    ];
    out.figures(record, 1.0, &counts);
    out.figures(record, 1e9, &nanoseconds);
}
