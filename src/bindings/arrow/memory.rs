//! One allocation for all the large buffers of a batch.
//!
//! A table's memory is fresh, and the system's work on first touching each small page took 40% of the time for records
//! that are mostly text. One allocation is large enough for huge pages, and serves a later batch once it is dropped.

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
    let in_huge_pages = cfg_select! {
        target_os = "linux" => huge_pages::filled(size, fill),
        _ => None,
    };
    let mut memory = in_huge_pages.unwrap_or_else(|| {
        let mut memory = MutableBuffer::from_len_zeroed(size);
        fill(&mut memory);
        Buffer::from(memory)
    });
    let take = |part: &&[u8]| {
        let taken = memory.slice_with_length(0, part.len());
        memory.advance(room(part));
        taken
    };
    parts.iter().map(take).collect()
}

#[cfg(target_os = "linux")]
mod huge_pages {
    use std::sync::Mutex;

    use arrow_buffer::Buffer;
    use memmap2::{Advice, MmapMut, UncheckedAdvice};

    const HUGE_PAGE: usize = 2 << 20;
    /// Less is left to the allocator.
    const MIN_BYTES: usize = 128 << 10;
    const MAX_SPARE_BYTES: usize = 256 << 20;

    /// The memory of dropped batches, the oldest first. The system takes it back whenever it is short.
    static SPARE: Mutex<Vec<(MmapMut, usize)>> = Mutex::new(Vec::new());

    /// With how much of it has ever been written, from its first huge page on.
    struct Mapping(Option<MmapMut>, usize);

    fn start_of(map: &MmapMut) -> usize {
        map.as_ptr().align_offset(HUGE_PAGE)
    }

    impl AsRef<[u8]> for Mapping {
        fn as_ref(&self) -> &[u8] {
            self.0.as_ref().map_or_default(|map| &map[start_of(map)..][..self.1])
        }
    }

    impl Drop for Mapping {
        fn drop(&mut self) {
            // A forked child may find the lock taken for good, so nobody waits for it.
            let (Some(map), Ok(mut spare)) = (self.0.take(), SPARE.try_lock()) else { return };
            // SAFETY: nothing borrows the mapping, and a later batch reads only what it has written itself.
            if unsafe { map.unchecked_advise(UncheckedAdvice::Free) }.is_ok() {
                spare.push((map, self.1));
            }
            while spare.iter().map(|(_, used)| used).sum::<usize>() > MAX_SPARE_BYTES {
                spare.remove(0);
            }
        }
    }

    fn spare(size: usize) -> Option<(MmapMut, usize)> {
        let mut spare = SPARE.try_lock().ok()?;
        let fits = |(map, used): &(MmapMut, usize)| map.len() - start_of(map) >= size && *used <= 2 * size;
        let (index, _) =
            spare.iter().enumerate().filter(|(_, each)| fits(each)).min_by_key(|(_, (_, used))| used.abs_diff(size))?;
        Some(spare.remove(index))
    }

    fn fresh(size: usize) -> Option<(MmapMut, usize)> {
        // What is never touched costs nothing, so there is room to start on a huge page's boundary, and to grow.
        let map = MmapMut::map_anon(size + size / 4 + 2 * HUGE_PAGE).ok()?;
        // The last huge page may be up to a third empty. A system without huge pages refuses, and that is no harm.
        _ = map.advise_range(Advice::HugePage, start_of(&map), (size + HUGE_PAGE / 3) / HUGE_PAGE * HUGE_PAGE);
        Some((map, 0))
    }

    pub fn filled(size: usize, fill: impl Fn(&mut [u8])) -> Option<Buffer> {
        let (mut map, used) = (size >= MIN_BYTES).then(|| spare(size).or_else(|| fresh(size)))??;
        let start = start_of(&map);
        fill(&mut map[start..]);
        Some(Buffer::from(bytes::Bytes::from_owner(Mapping(Some(map), used.max(size))).slice(..size)))
    }
}
