//! How Docker, Kubernetes' CRI and journald write a program's output.

use super::pieces::Piece;
use super::prefix::has_form;
use crate::framing::head;
use crate::json::{Cache, Kind, Path, Picks, Token, text};

/// Docker's copier cuts lines at this length.
pub const PIECE_BYTES: usize = 16 * 1024;
/// What `docker logs -t` puts before each piece.
const STAMP: &[u8] = b"0000-00-00T00:00:00.000000000Z ";
const MAX_COMPOSE_PREFIX: usize = 128;

const FIELDS: [&str; 9] = [
    "log",
    "stream",
    "time",
    "MESSAGE",
    "__REALTIME_TIMESTAMP",
    "CONTAINER_ID",
    "PRIORITY",
    "CONTAINER_PARTIAL_MESSAGE",
    "CONTAINER_PARTIAL_ORDINAL",
];

/// Reads the lines of Docker's json-file and of `journalctl -o json`.
pub struct Entries {
    cache: Cache<Picks<()>>,
    text: Vec<u8>,
}

impl Default for Entries {
    fn default() -> Self {
        Self { cache: Picks::cache(FIELDS.map(|name| Path::new(&[name.into()], false)).into()), text: Vec::new() }
    }
}

impl Entries {
    /// The length of the JSON value that `bytes` start with, and its piece if it is an entry.
    #[inline]
    pub fn read<'a>(&'a mut self, bytes: &'a [u8], may_span_lines: bool) -> Option<(usize, Option<Piece<'a>>)> {
        let (json, picks) = self.cache.read(bytes, may_span_lines)?;
        let field = |index: usize| picks.nodes[index].map(|node| json.token(node));
        let raw = |index: usize| field(index).map_or_default(Token::raw);
        self.text.clear();
        if let (Some(log), Some(stream), Some(time)) = (field(0), field(1), field(2))
            && log.kind() == Kind::String
        {
            text::append_bytes(log.raw(), &mut self.text);
            let (source, is_last) = ([&[][..], stream.raw()], self.text.pop_if(|byte| *byte == b'\n').is_some());
            let piece =
                Piece { source, text: &self.text, stamp: time.raw(), is_last, is_lossy: true, ..Piece::default() };
            return Some((json.len, Some(piece)));
        }
        let (Some(message), Some(time)) = (field(3), field(4)) else { return Some((json.len, None)) };
        // journalctl gives a list of bytes for what is not printable UTF-8, and null for a long line without `--all`.
        let damage = (message.kind() == Kind::Null).then_some("omitted_message");
        if damage.is_none() && !text::append_bytes(message.raw(), &mut self.text) {
            crate::json::dump(message.raw(), &mut self.text);
        }
        let ordinal = str::from_utf8(raw(8)).ok().and_then(|digits| digits.trim_matches('"').parse().ok());
        let (source, is_last) = ([raw(5), raw(6)], raw(7) != b"\"true\"");
        let text = if is_last { self.text.trim_suffix(b"\n") } else { &self.text };
        Some((json.len, Some(Piece { source, text, stamp: time.raw(), is_last, ordinal, is_lossy: false, damage })))
    }
}

/// The piece in a line of `/var/log/pods`, which may be only the start of that line. Its stamp is all before its tag.
#[inline]
pub fn cri(line: &[u8]) -> Option<Piece<'_>> {
    let start = head(line, 36).get(20..).filter(|_| line[10] == b'T')?;
    let time = 20 + start.iter().position(|&byte| byte == b' ')?;
    let (stream, rest) = line[time + 1..].split_at_checked(7)?;
    let (is_last, text) = match rest {
        [tag @ (b'F' | b'P'), b' ', text @ ..] => (*tag == b'F', text),
        [b'F'] => (true, &[][..]),
        _ => return None,
    };
    let piece = Piece { source: [&[], stream], text, stamp: &line[..time + 8], is_last, ..Piece::default() };
    (matches!(stream, b"stdout " | b"stderr ") && has_form(line, &STAMP[..19])).then_some(piece)
}

/// Where the text begins in a line of `docker logs -t`, or of `docker compose logs -t`.
#[inline]
pub fn after_docker_stamp(line: &[u8]) -> Option<usize> {
    let start = head(line, MAX_COMPOSE_PREFIX);
    let is_stamp_at = |at: usize| line.get(at + 29) == Some(&b'Z') && has_form(&line[at..], STAMP);
    if is_stamp_at(0) {
        return Some(STAMP.len());
    }
    let bar = memchr::memchr3(b'|', b'{', b'\n', start).filter(|&at| start[at] == b'|')?;
    // A colour's escape may stand behind the bar.
    (bar + 2..bar + 7).find(|&at| is_stamp_at(at)).map(|at| at + STAMP.len())
}

/// The pieces of a line of `docker logs -t` in which the stamp recurs. Their stamp is all before the first one's text.
#[inline]
pub fn docker_pieces(line: &[u8]) -> Option<Vec<Piece<'_>>> {
    let (stamp, mut rest) = line.split_at((line.len() > PIECE_BYTES).then(|| after_docker_stamp(line))??);
    let piece = |text, is_last| Piece { text, stamp, is_last, is_lossy: true, ..Piece::default() };
    let mut pieces = Vec::new();
    while let Some(after) = rest.get(PIECE_BYTES..) {
        // Each byte that json-file replaced with U+FFFD has made its piece longer.
        let same_stamp = || memchr::memmem::find(head(after, 2 * PIECE_BYTES), &stamp[stamp.len() - STAMP.len()..]);
        let Some(end) = has_form(after, STAMP).then_some(0).or_else(same_stamp) else { break };
        pieces.push(piece(&rest[..PIECE_BYTES + end], false));
        rest = &after[end + STAMP.len()..];
    }
    pieces.push(piece(rest, true));
    (pieces.len() > 1).then_some(pieces)
}
