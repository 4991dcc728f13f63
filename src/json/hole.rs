//! The places in a layout where values vary.

use std::ops::Range;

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

pub struct Step {
    /// The literal bytes before the hole.
    pub run: Range<usize>,
    pub hole: Hole,
    pub node: u32,
    /// Where the hole ends in the learnt record.
    pub end: u32,
}
