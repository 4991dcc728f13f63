//! Every name in shared Python that the engine uses.

use super::objects::slots::{Shared, Slots};

pub static EVENT: Slots<4> = Slots::new("streamfold._types", "Event", ["event", "data", "id", "retry"]);
pub static DELTA: Slots<7> =
    Slots::new("streamfold._types", "Delta", ["kind", "text", "choice", "index", "name", "id", "call"]);
pub static RESPONSE: Slots<1> = Slots::new("streamfold._response", "Response", ["_state"]);
pub static TOOL_CALL: Shared = Shared::new("streamfold._response.state", "tool_call");
pub static USAGE: Shared = Shared::new("streamfold._types", "Usage");
pub static TIMINGS: Shared = Shared::new("streamfold._types", "Timings");
pub static NOISE_READER: Shared = Shared::new("streamfold._noise.captures", "NoiseReader");
pub static WITH_SHARED_KEYS: Shared = Shared::new("streamfold._engine.compact", "with_shared_keys");
pub static DATETIME_AT: Shared = Shared::new("streamfold._engine.query", "datetime_at");
