//! Joins the pieces into which a runtime cuts a long line, each of stdout and stderr apart.

use crate::framing::Place;

/// One journal may hold the output of many containers.
const MAX_OPEN_LINES: usize = 64;
const REPLACEMENT: &[u8] = "\u{FFFD}".as_bytes();

#[derive(Clone, Copy, Default)]
pub struct Piece<'a> {
    /// Its container and its stream.
    pub source: [&'a [u8]; 2],
    /// Without the line end.
    pub text: &'a [u8],
    /// Text that holds the time.
    pub stamp: &'a [u8],
    pub is_last: bool,
    /// Which piece of its line it is, from 1, if the runtime says.
    pub ordinal: Option<i64>,
    /// Whether the runtime writes U+FFFD for the parts of a character that it has cut, as Docker's json-file does.
    pub is_lossy: bool,
    pub damage: Option<&'static str>,
}

/// With its first piece's stamp and place.
pub struct Line<'a> {
    pub text: &'a [u8],
    pub stamp: &'a [u8],
    pub place: Place,
    /// A kind of problem. An `unfinished_line` may hold a whole record all the same.
    pub damage: Option<&'static str>,
}

struct OpenLine {
    source: [Vec<u8>; 2],
    text: Vec<u8>,
    stamp: Vec<u8>,
    place: Place,
    count: i64,
    damage: Option<&'static str>,
}

impl OpenLine {
    fn line(&self, is_finished: bool) -> Line<'_> {
        let damage = self.damage.or((!is_finished).then_some("unfinished_line"));
        Line { text: &self.text, stamp: &self.stamp, place: self.place, damage }
    }
}

#[derive(Default)]
pub struct Pieces {
    /// The oldest first.
    open: Vec<OpenLine>,
    limit: usize,
}

impl Pieces {
    pub fn new(limit: usize) -> Self {
        Self { open: Vec::new(), limit }
    }

    #[inline(always)]
    pub fn has_open_line(&self) -> bool {
        !self.open.is_empty()
    }

    /// `take` gets each line that the piece ends. One that came whole is not copied.
    #[inline(always)]
    pub fn add(&mut self, piece: Piece, place: Place, mut take: impl FnMut(Line)) {
        if piece.is_last && self.open.is_empty() && piece.ordinal.is_none() {
            take(Line { text: piece.text, stamp: piece.stamp, place, damage: piece.damage });
        } else {
            self.join(piece, place, &mut take);
        }
    }

    #[inline(never)]
    fn join(&mut self, piece: Piece, place: Place, take: &mut dyn FnMut(Line)) {
        let mut index = self.open.iter().position(|open| open.source == piece.source);
        let restarted = index.take_if(|_| piece.ordinal == Some(1));
        if let Some(given_up) = restarted.or((index.is_none() && self.open.len() == MAX_OPEN_LINES).then_some(0)) {
            take(self.open.remove(given_up).line(false));
        }
        let index = index.unwrap_or_else(|| {
            let (source, stamp) = (piece.source.map(Vec::from), piece.stamp.to_vec());
            self.open.push(OpenLine { source, text: Vec::new(), stamp, place, count: 0, damage: None });
            self.open.len() - 1
        });
        let open = &mut self.open[index];
        open.count += 1;
        let is_too_large = open.text.len() + piece.text.len() > self.limit;
        let is_cut = piece.is_lossy && open.text.ends_with(REPLACEMENT) && piece.text.starts_with(REPLACEMENT);
        let is_out_of_turn = piece.ordinal.is_some_and(|ordinal| ordinal != open.count);
        let faults = [(is_too_large, "record_too_large"), (is_cut, "cut_character"), (is_out_of_turn, "lost_piece")];
        open.damage =
            open.damage.or(piece.damage).or(faults.into_iter().find_map(|(is_so, kind)| is_so.then_some(kind)));
        if is_too_large || open.damage == Some("record_too_large") {
            open.text = Vec::new();
        } else {
            open.text.extend_from_slice(piece.text);
        }
        if piece.is_last {
            take(self.open.remove(index).line(true));
        }
    }

    /// Notes damage that may have been a piece of any open line.
    pub fn mark_as_incomplete(&mut self) {
        self.open.iter_mut().for_each(|open| _ = open.damage.get_or_insert("lost_piece"));
    }

    /// Gives up the open lines: at the end of the input, or at damage that may have been a piece of one.
    #[inline(always)]
    pub fn flush(&mut self, mut take: impl FnMut(Line)) {
        while self.has_open_line() {
            take(self.open.remove(0).line(false));
        }
    }
}
