//! Lines that Kubernetes' CRI or `docker logs -t` has cut into pieces. Each is joined, and then read as any other.

use super::RecordFinder;
use crate::framing::head;
use crate::records::{Action, Noise, NoiseReader, Sink};
use crate::unwrap::containers::{self, PIECE_BYTES};
use crate::unwrap::{Line, Piece, Pieces};

impl RecordFinder {
    /// Whether a line waits for its other pieces, which a reader that starts later could not join to it.
    pub fn has_open_line(&self) -> bool {
        self.pieces.has_open_line()
    }

    /// Takes the line that `rest` starts with if it is in pieces, and gives its length. `None` if that takes more bytes.
    #[inline]
    pub(super) fn long_line(
        &mut self,
        rest: &[u8],
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<Option<usize>> {
        if self.previous != b'\n' || self.is_in_joined_line || self.extent.is_some() {
            return Some(None);
        }
        if let Some(piece) = containers::cri(rest) {
            return if piece.is_last { Some(None) } else { self.piece(rest, last, noise_reader, sink).map(Some) };
        }
        if containers::after_docker_stamp(rest).is_none()
            || memchr::memchr2(b'\n', b'\r', head(rest, PIECE_BYTES)).is_some()
        {
            return Some(None);
        }
        let whole = self.whole_line(rest, last)?;
        let Some(pieces) = containers::docker_pieces(content_of(whole)) else { return Some(None) };
        Some(Some(self.add_pieces(whole, &pieces, b"", noise_reader, sink)))
    }

    /// Takes a line of CRI's. Any other may be what is left of a piece, so it ends the lines that are open.
    #[cold]
    pub(super) fn piece(
        &mut self,
        rest: &[u8],
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        let whole = self.whole_line(rest, last)?;
        match containers::cri(content_of(whole)) {
            Some(piece) => Some(self.add_pieces(whole, &[piece], b"F ", noise_reader, sink)),
            None => {
                self.end_long_lines(noise_reader, sink);
                Some(0)
            }
        }
    }

    /// With its line end, unless the limit or the input's end comes first.
    fn whole_line<'a>(&mut self, rest: &'a [u8], last: bool) -> Option<&'a [u8]> {
        let view = head(rest, self.limit);
        let searched = self.searched_to.saturating_sub(self.at.offset) as usize;
        let end = memchr::memchr(b'\n', view.get(searched..).unwrap_or_default()).map(|at| searched + at + 1);
        let end = end.or((last || rest.len() > view.len()).then_some(view.len()));
        self.searched_to = self.at.offset + if end.is_some() { 0 } else { view.len() as u64 };
        Some(&view[..end?])
    }

    fn add_pieces(
        &mut self,
        whole: &[u8],
        pieces: &[Piece],
        tag: &[u8],
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> usize {
        if whole.len() == self.limit && !whole.ends_with(b"\n") {
            self.end_long_lines(noise_reader, sink);
            return self.refuse(whole, sink);
        }
        let (mut open, place) = (std::mem::replace(&mut self.pieces, Pieces::new(0)), self.at.into());
        for &piece in pieces {
            open.add(piece, place, |line| self.read_joined(line, tag, noise_reader, sink));
        }
        self.pieces = open;
        self.count_lines(whole)
    }

    #[inline]
    pub(super) fn end_long_lines(&mut self, noise_reader: &mut dyn NoiseReader, sink: &mut impl Sink) {
        if self.pieces.has_open_line() {
            let mut open = std::mem::replace(&mut self.pieces, Pieces::new(self.limit));
            open.flush(|line| self.read_joined(line, b"F ", noise_reader, sink));
        }
    }

    #[cold]
    fn read_joined(&mut self, line: Line, tag: &[u8], noise_reader: &mut dyn NoiseReader, sink: &mut impl Sink) {
        if let Some(noise) = Noise::for_damage_in(&line) {
            self.event.release(sink);
            return sink.noise(noise, line.place.at);
        }
        let outer = (self.at, self.previous);
        (self.at, self.previous, self.is_in_joined_line) = (line.place.at, b'\n', true);
        self.read(&[line.stamp, tag, line.text, b"\n"].concat(), true, noise_reader, sink);
        ((self.at, self.previous), self.is_in_joined_line) = (outer, false);
    }
}

impl Noise {
    /// A line without its end needs none: its text shows whether a record is torn.
    pub fn for_damage_in(line: &Line) -> Option<Self> {
        let kind = line.damage.filter(|&kind| kind != "unfinished_line")?;
        Some(Self { action: Action::Corrupt, kind: kind.into(), ..Self::default() })
    }
}

fn content_of(line: &[u8]) -> &[u8] {
    line.trim_suffix(b"\n").trim_suffix(b"\r")
}
