//! The places in a layout where values vary.

use std::ops::Range;

use wide::u8x16;

use super::scan;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hole {
    String,
    FilledString,
    /// A whole number, not negative, of up to 15 digits.
    Count,
    Number,
    /// Any value that starts with the bracket that the learnt one does.
    Container,
    Any,
    /// Spaces before the node's closing bracket.
    Padding,
}

impl Hole {
    /// Where the hole ends, and its flags. It must not be one that can hold a container.
    #[inline(always)]
    pub fn scan_scalar(self, bytes: &[u8], start: usize) -> Option<(usize, u8)> {
        match self {
            Self::String | Self::FilledString => scan::string::<16>(bytes, start)
                .filter(|&(end, _)| end > start + usize::from(self == Self::FilledString)),
            Self::Count => scan::count(bytes, start),
            Self::Number => scan::number(bytes, start),
            _ => Some((scan::spaces(bytes, start), 0)),
        }
    }
}

/// The first bytes of a run, which are compared with no branch on its length.
#[derive(Clone, Copy, Default)]
pub struct RunStart {
    blocks: [u8x16; 2],
    /// One bit for each byte that belongs to the run.
    mask: u32,
}

impl RunStart {
    const BYTES: usize = 32;

    pub fn of(run: &[u8]) -> Self {
        let blocks = [0, run.len().min(16)].map(|at| u8x16::from_array(scan::block(run, at)));
        Self { blocks, mask: !u32::MAX.unbounded_shl(run.len().min(Self::BYTES) as u32) }
    }

    /// The end of `text[run]`, the run that starts so, if it stands at `at`.
    #[inline(always)]
    pub fn matches(&self, bytes: &[u8], at: usize, text: &[u8], run: &Range<usize>) -> Option<usize> {
        let length = run.end - run.start;
        let Some(found) = bytes.get(at..at + Self::BYTES).filter(|_| length <= Self::BYTES) else {
            return scan::literal(bytes, at, &text[run.clone()]);
        };
        let equal =
            |half: usize| u8x16::from_array(scan::block(found, 16 * half)).simd_eq(self.blocks[half]).to_bitmask();
        (!(equal(0) | equal(1) << 16) & self.mask == 0).then_some(at + length)
    }
}

pub struct Step {
    /// The literal bytes before the hole.
    pub run: Range<usize>,
    pub start: RunStart,
    pub hole: Hole,
    pub node: u32,
    /// Where the hole ends in the learnt record.
    pub end: u32,
    pub depth: usize,
}
