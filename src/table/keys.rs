//! The keys of the objects at one place in the records, each with the slot for its values.

use std::hash::{BuildHasher, Hasher};

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::json::{Json, NodeId, same};

struct FieldSlot {
    name: Box<[u8]>,
    slot: usize,
    /// Where it was last put among the members. If it is found there still, the object repeats it.
    place: usize,
}

/// Slots and their values. The members of nested objects follow those of the objects around them.
pub type Members = Vec<(usize, NodeId)>;

#[derive(Default)]
pub struct Keys {
    /// In order of first appearance.
    keys: Vec<FieldSlot>,
    by_name: HashTable<usize>,
    hasher: DefaultHashBuilder,
}

#[inline(always)]
fn hash(hasher: &DefaultHashBuilder, name: &[u8]) -> u64 {
    let mut hasher = hasher.build_hasher();
    hasher.write(name);
    hasher.finish()
}

impl Keys {
    pub fn slots(&self) -> impl Iterator<Item = (&[u8], usize)> {
        self.keys.iter().map(|key| (&*key.name, key.slot))
    }

    pub fn insert(&mut self, name: &[u8], slot: usize) -> usize {
        let Self { keys, by_name, hasher } = self;
        by_name.insert_unique(hash(hasher, name), keys.len(), |&index| hash(hasher, &keys[index].name));
        keys.push(FieldSlot { name: name.into(), slot, place: 0 });
        keys.len() - 1
    }

    /// Appends an object's members; of a repeated key, the last value. For an unknown key, `new_slot` is told
    /// how many there are, and may refuse it. Tells whether none was refused.
    #[inline(always)]
    pub fn resolve(
        &mut self,
        json: &Json,
        object: NodeId,
        members: &mut Members,
        mut new_slot: impl FnMut(usize) -> Option<usize>,
    ) -> bool {
        let (start, mut likely, mut has_all) = (members.len(), 0, true);
        for (key, value) in json.members(object) {
            let name = json.string(key);
            let is_named = |&index: &usize| self.keys.get(index).is_some_and(|key| same(&key.name, &name));
            let found = Some(likely).filter(is_named);
            let index = match found.or_else(|| self.by_name.find(hash(&self.hasher, &name), is_named).copied()) {
                Some(index) => index,
                None if let Some(slot) = new_slot(self.keys.len()) => self.insert(&name, slot),
                None => {
                    has_all = false;
                    continue;
                }
            };
            let FieldSlot { slot, place, .. } = &mut self.keys[index];
            match members[start..].get_mut(*place) {
                Some(earlier) if earlier.0 == *slot => earlier.1 = value,
                _ => {
                    *place = members.len() - start;
                    members.push((*slot, value));
                }
            }
            likely = index + 1;
        }
        has_all
    }
}
