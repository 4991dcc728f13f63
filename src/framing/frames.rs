//! Records that a decoding step has taken out of their file, each behind a header that says where it stood.
//!
//! Unwrapping and documents must be read in order. As frames, their records can then be parsed on any thread.

use super::{Fault, Place, Position, Step, Text};

/// What a frame holds: a record, or else this kind of fault.
const KINDS: [&str; 9] = [
    "",
    "record_too_large",
    "nul_gap",
    "unfinished_line",
    "lost_piece",
    "cut_character",
    "omitted_message",
    "damaged_document",
    "torn_document",
];

/// Its length, kind, file, line, offset, and time or count of lost bytes. In Python's `struct`, `<IBIQQq`.
const HEADER_BYTES: usize = 33;
const NOTHING: i64 = i64::MIN;

/// Appends a frame, whose content `write` appends.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, place: Place, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; HEADER_BYTES]);
    write(out);
    let (length, header) = ((out.len() - start - HEADER_BYTES) as u32, &mut out[start..start + HEADER_BYTES]);
    header[..4].copy_from_slice(&length.to_le_bytes());
    header[5..9].copy_from_slice(&place.file.to_le_bytes());
    header[9..17].copy_from_slice(&place.at.line.to_le_bytes());
    header[17..25].copy_from_slice(&place.at.offset.to_le_bytes());
    header[25..].copy_from_slice(&place.time.unwrap_or(NOTHING).to_le_bytes());
}

/// Its detail is empty, or a number.
#[cold]
pub fn append_fault(out: &mut Vec<u8>, fault: &Fault) {
    let start = out.len();
    append(out, Place { time: fault.detail.parse().ok(), ..fault.place }, |out| out.extend(&fault.bytes));
    out[start + 4] = KINDS.iter().position(|kind| *kind == fault.kind).expect("it is a decoding step's fault") as u8;
}

/// The record of the frame that `data` start with.
#[inline(always)]
pub fn next(data: &[u8]) -> Step<Text> {
    fn field<const N: usize>(header: &[u8], at: usize) -> [u8; N] {
        *header[at..].first_chunk().expect("it is within the header")
    }
    let Some(header) = data.first_chunk::<HEADER_BYTES>() else { return (0, None) };
    let end = HEADER_BYTES + u32::from_le_bytes(field(header, 0)) as usize;
    let Some(content) = data.get(HEADER_BYTES..end) else { return (0, None) };
    let at = Position { line: u64::from_le_bytes(field(header, 9)), offset: u64::from_le_bytes(field(header, 17)) };
    let time = Some(i64::from_le_bytes(field(header, 25))).filter(|&time| time != NOTHING);
    let place = Place { at, file: u32::from_le_bytes(field(header, 5)), time };
    if header[4] == 0 {
        return (end, Some(Ok((HEADER_BYTES..end, place))));
    }
    let mut fault = Fault::new(KINDS[usize::from(header[4])], content, place);
    fault.detail = time.map_or_default(|count| count.to_string());
    (end, Some(Err(fault)))
}
