//! One allocation for all the large buffers of a batch.
//!
//! A table's memory is fresh, and the system's work on first touching each small page took 40% of the time
//! for records that are mostly text. One allocation is large enough for huge pages, which cost a seventh of that.

use arrow_buffer::{Buffer, MutableBuffer};

/// Copies the parts, each to a place that is aligned as Arrow likes.
pub fn packed(parts: &[&[u8]]) -> Vec<Buffer> {
    let room = |part: &[u8]| part.len().next_multiple_of(64);
    let fill = |mut memory: &mut [u8]| {
        for part in parts {
            memory.split_off_mut(..room(part)).expect("there is room")[..part.len()].copy_from_slice(part);
        }
    };
    let size = parts.iter().map(|part| room(part)).sum();
    let mut memory = in_huge_pages(size, fill).unwrap_or_else(|| {
        let mut memory = MutableBuffer::from_len_zeroed(size);
        fill(&mut memory);
        memory.into()
    });
    let take = |part: &&[u8]| {
        let taken = memory.slice_with_length(0, part.len());
        memory.advance(room(part));
        taken
    };
    parts.iter().map(take).collect()
}

#[cfg(not(target_os = "linux"))]
fn in_huge_pages(_: usize, _: impl Fn(&mut [u8])) -> Option<Buffer> {
    None
}

#[cfg(target_os = "linux")]
fn in_huge_pages(size: usize, fill: impl Fn(&mut [u8])) -> Option<Buffer> {
    const HUGE_PAGE: usize = 2 << 20;
    // The last huge page may be up to a third empty.
    let huge_bytes = Some((size + HUGE_PAGE / 3) / HUGE_PAGE * HUGE_PAGE).filter(|&bytes| bytes > 0)?;
    // What is never touched costs nothing, so there is room to start on a huge page's boundary.
    let mut map = memmap2::MmapMut::map_anon(size.max(huge_bytes) + HUGE_PAGE).ok()?;
    let start = map.as_ptr().align_offset(HUGE_PAGE);
    map.advise_range(memmap2::Advice::HugePage, start, huge_bytes).ok()?;
    fill(&mut map[start..]);
    Some(Buffer::from(bytes::Bytes::from_owner(map).slice(start..start + size)))
}
