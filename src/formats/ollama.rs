//! Ollama's `/api/chat` and `/api/generate`.

use super::{CallPiece, Channel, Ending, Figure, Format, Op, Reading, Value};
use crate::json::Kind;

/// Whether a record without `done` is Ollama's all the same.
pub fn lacks_done(record: Value) -> bool {
    record.get("response").string().is_some() || record.get("message").get("content").string().is_some()
}

pub fn read(record: Value, out: &mut Reading) {
    let message = record.get("message");
    let is_chat = out.expect(message, Kind::Object, "message");
    out.format = Some(if is_chat { Format::OllamaChat } else { Format::OllamaGenerate });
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
    out.keep("logprobs", record.get("logprobs"));

    match record.get("done").kind() {
        Kind::True => read_done(record, out),
        Kind::False | Kind::Null => {}
        _ => out.push(Op::WrongType("done")),
    }
}

fn read_done(record: Value, out: &mut Reading) {
    let reason = record.get("done_reason");
    out.ending = Ending::Marker;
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
