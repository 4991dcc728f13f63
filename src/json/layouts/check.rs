//! What a layout is compiled to: a list of checks, each of up to 32 literal bytes and perhaps the hole after them.

use wide::bytemuck::{cast, cast_ref};
use wide::u8x16;

use crate::json::hole::Hole;
use crate::json::parse::skip_value;
use crate::json::scan;
use crate::json::tape::{Fill, Fills, HoleId};
use crate::json::vectors::window;

const BYTES: usize = 32;

/// Where a record first leaves a layout, and with which byte. Records of one shape mostly give the same.
pub type Difference = u32;

#[derive(Clone, Copy)]
pub struct Check {
    /// They are compared with no branch on their length.
    blocks: [u8x16; 2],
    /// One bit for each byte that must be equal.
    mask: u32,
    /// Where the hole ends in the learnt record.
    end: u32,
    number: u16,
    depth: u16,
    length: u8,
    hole: Option<Hole>,
    id: HoleId,
}

/// The hole after a run of literal bytes.
#[derive(Default)]
pub struct After {
    pub hole: Option<Hole>,
    pub id: HoleId,
    pub end: usize,
    pub depth: usize,
}

/// Adds the checks for the first `length` bytes of `text`, and the hole after them.
pub fn add(checks: &mut Vec<Check>, text: &[u8], length: usize, After { hole, id, end, depth }: After) {
    // A container's bracket is compared, but belongs to the hole.
    let compared = length + usize::from(hole == Some(Hole::Container));
    for start in (0..compared.max(1)).step_by(BYTES) {
        let part = &text[start..compared.min(start + BYTES)];
        checks.push(Check {
            blocks: cast(*window::<BYTES>(part, 0, &mut None)),
            mask: !u32::MAX.unbounded_shl(part.len() as u32),
            end: end as u32,
            number: checks.len() as u16,
            depth: depth as u16,
            length: part.len().min(length - start) as u8,
            hole: hole.filter(|_| start + BYTES >= compared),
            id,
        });
    }
}

/// The length of the record that `bytes` start with, if it passes.
/// Inlined into a reader, this loop would be short of registers.
#[inline(never)]
pub fn run(checks: &[Check], bytes: &[u8], fills: &mut Fills) -> Result<usize, Difference> {
    let mut at = 0;
    for check in checks {
        let rest = &bytes[at..];
        let equal = rest.first_chunk().map_or_else(|| check.equal_in_last(rest), |&block| check.equal_in(block));
        if !equal & check.mask != 0 {
            return Err(check.difference(rest, (!equal).trailing_zeros()));
        }
        at += usize::from(check.length);
        let Some(hole) = check.hole else { continue };
        let (start, filling) = match hole {
            Hole::String | Hole::FilledString => (at - 1, hole.scan_scalar(bytes, at)),
            Hole::Container | Hole::Any => (at, any_value(bytes, at, check.depth.into())),
            _ => (at, hole.scan_scalar(bytes, at)),
        };
        let (end, flags) = filling.ok_or_else(|| check.difference(rest, check.length.into()))?;
        let (start, shift) = (start as u32, (end as u32).wrapping_sub(check.end));
        (fills[usize::from(check.id)], at) = (Fill { shift, flags, start, len: end as u32 - start }, end);
    }
    Ok(at)
}

impl Check {
    /// One bit for each byte that is the expected one.
    #[inline(always)]
    fn equal_in(&self, block: [u8; BYTES]) -> u32 {
        let [low, high]: [u8x16; 2] = cast(block);
        low.simd_eq(self.blocks[0]).to_bitmask() | high.simd_eq(self.blocks[1]).to_bitmask() << 16
    }

    /// The same for fewer bytes. A live stream's every record ends its chunk, and a padded copy is slow to read back.
    #[inline(always)]
    fn equal_in_last(&self, rest: &[u8]) -> u32 {
        let literal = &cast_ref::<_, [u8; BYTES]>(&self.blocks)[..self.mask.trailing_ones() as usize];
        scan::literal(rest, 0, literal).map_or_else(|| self.equal_in(*window(rest, 0, &mut None)), |_| u32::MAX)
    }

    #[inline(always)]
    fn difference(&self, rest: &[u8], place: u32) -> Difference {
        u32::from(self.number) << 16 | place << 8 | u32::from(rest.get(place as usize).copied().unwrap_or(0))
    }
}

/// Where the value ends, and its flags.
#[inline(always)]
fn any_value(bytes: &[u8], at: usize, depth: usize) -> Option<(usize, u8)> {
    scan::boolean(bytes, at).map(|end| (end, 0)).or_else(|| scan::out_of_line(|| skip_value(bytes, at, depth, false)))
}
