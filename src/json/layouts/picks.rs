//! The plan for chosen fields: which node of a layout each path leads to. Tuples, surveys and columns all
//! start from it, and keep beside it their own steps from those nodes' holes to their slots.

use std::sync::Arc;

use hashbrown::HashMap;

use super::cache::{Cache, Plan};
use super::learn::Pin;
use crate::json::path::Path;
use crate::json::tape::{Json, NodeId};
use crate::json::token::Kind;

/// For more, hashing a record's keys is quicker than going through them for each path.
const FEW_PATHS: usize = 16;

pub struct Picks<S> {
    paths: Arc<[Path]>,
    /// One for each path.
    pub nodes: Vec<Option<NodeId>>,
    /// Worked out by the consumer at a layout's first match, and forgotten when the layout gets more holes.
    pub steps: Option<S>,
}

impl<S> Picks<S> {
    pub fn cache(paths: Vec<Path>) -> Cache<Self> {
        Cache::with_plan(Self { paths: paths.into(), nodes: Vec::new(), steps: None })
    }

    /// Notes, for each path, if it leads somewhere in this record.
    #[inline]
    pub fn note_found(&self, found: &mut Option<Vec<bool>>) {
        let found = found.get_or_insert_with(|| vec![false; self.nodes.len()]);
        found.iter_mut().zip(&self.nodes).for_each(|(found, node)| *found |= node.is_some());
    }
}

impl<S> Default for Picks<S> {
    fn default() -> Self {
        Self { paths: Arc::default(), nodes: Vec::new(), steps: None }
    }
}

impl<S> Plan for Picks<S> {
    const HIT_GAIN: i32 = 2;
    const MAX_LAYOUTS: usize = 128;

    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>) {
        let mut pin = |node: NodeId, pin: Pin| {
            pins.resize(pins.len().max(node as usize + 1), Pin::Free);
            pins[node as usize] = pin.max(pins[node as usize]);
        };
        self.nodes.clear();
        if self.paths.len() <= FEW_PATHS || json.kind(0) != Kind::Object {
            self.nodes.extend(self.paths.iter().map(|path| path.find(json, &mut pin)));
        } else {
            let mut top = HashMap::with_capacity(json.node_count().min(4 * self.paths.len()) / 2);
            top.extend(json.members(0).map(|(key, value)| (json.string(key), value)));
            let member =
                |object, name: &[u8]| if object == 0 { top.get(name).copied() } else { json.member(object, name) };
            self.nodes.extend(self.paths.iter().map(|path| path.find_with(json, &member, &mut pin)));
        }
        self.steps = None;
    }

    fn for_layout(&self) -> Self {
        Self { paths: self.paths.clone(), nodes: self.nodes.clone(), steps: None }
    }
}
