//! Errors, under whatever names a vendor gives them.

use super::value::Key;
use super::{Ending, Reading, Value};
use crate::json::{self, Json, Kind, NodeId, Parsed, text};

const MESSAGES: [&str; 8] =
    ["message", "detail", "msg", "error_message", "error_msg", "status_msg", "Message", "errorMessage"];
const CODES: [&str; 6] = ["code", "error_code", "status_code", "error_type", "errorCode", "type"];
/// What else a record without a code may have, and still hold only an error.
const TRIMMINGS: [&str; 17] = [
    "id",
    "request_id",
    "requestId",
    "object",
    "created",
    "timestamp",
    "model",
    "status",
    "statusCode",
    "title",
    "instance",
    "param",
    "success",
    "error",
    "system_fingerprint",
    "choices",
    "usage",
];

/// `is_named` says that the record's type, or its event's name, is `error`.
pub fn read(record: Value, is_named: bool, out: &mut Reading) {
    let has_no_content =
        out.format.is_none() || out.only_family_known && !out.has_choice && out.ending == Ending::Never;
    let listed = has_no_content.then(|| record.get("errors").items().next()).flatten();
    if !out.fail_on(record.get("error").or(listed.unwrap_or(record.absent())), record.first_of(&CODES[..5]))
        && (is_named || *record.get("object").text() == *b"error" || has_no_content && holds_only_an_error(record, out))
    {
        out.fail_on(record, record.absent());
    }
    let status = record.get("base_resp");
    if status.get("status_code").integer().is_some_and(|code| code != 0) {
        out.fail_on(status, record.absent());
    }
}

fn holds_only_an_error(record: Value, out: &Reading) -> bool {
    if record.first_of(&MESSAGES).filled().is_none() && !record.get("detail").is_container() {
        return false;
    }
    let code = record.first_of(&CODES[..5]);
    let is_fine = matches!(code.integer(), Some(0 | 200)) || matches!(&*code.text(), b"0" | b"200");
    let is_content = |(key, value): (Key, Value)| {
        ![&MESSAGES[..], &CODES, &TRIMMINGS].iter().any(|names| key.is_among(names))
            && (value.is_container() || !code.exists())
    };
    // A vendor's own event may have a harmless message.
    !is_fine && (code.exists() || !out.is_typed) && !record.members().any(is_content)
}

/// A string's text, or any other value as JSON.
pub fn as_text(json: &Json, id: NodeId) -> String {
    if json.token(id).kind() == Kind::String {
        return text::clean(&json.string(id)).into_owned();
    }
    let mut dumped = Vec::new();
    json::dump(json.raw(id), &mut dumped);
    text::clean(&dumped).into_owned()
}

/// An error's own words, or else all of it, and its code.
pub fn describe_error(raw: &[u8]) -> (String, Option<String>) {
    let mut parsed = Parsed::default();
    let json = parsed.whole(raw).expect("the error has been validated");
    let error = Value::root(&json);
    let message = MESSAGES.iter().find_map(|key| error.get(key).filled());
    let mut codes = CODES.iter().filter_map(|key| error.get(key).code()).map(|id| as_text(&json, id));
    (as_text(&json, message.unwrap_or(0)), codes.find(|code| code != "error"))
}
