//! An input's text, a block at a time.

use super::text;
use std::io::{self, Read};

/// About what a core's cache holds.
pub const BLOCK_LEN: usize = 1 << 19;

pub struct Blocks<R> {
    pub source: R,
    /// Whether to hand on what has come, and not wait for a whole block.
    pub is_live: bool,
    pub has_ended: bool,
    /// The start of a line whose end has not been read.
    pub tail: Vec<u8>,
}

impl<R: Read> Blocks<R> {
    /// Makes `block` the next whole lines, or part of a line that is longer than a block.
    /// The input's last line is given an end.
    pub fn next(&mut self, block: &mut Vec<u8>, more: usize) -> io::Result<()> {
        let mut len = self.tail.len();
        block.resize(len + more, 0);
        block[..len].copy_from_slice(&self.tail);
        while len < block.len() && !self.has_ended {
            match self.source.read(&mut block[len..])? {
                0 => (block[len], len, self.has_ended) = (b'\n', len + 1, true),
                read => len += read,
            }
            if self.is_live && more == BLOCK_LEN {
                break;
            }
        }
        let whole = text::whole_lines(&block[..len]);
        let whole = if whole == 0 && len >= BLOCK_LEN { len } else { whole };
        block[whole..len].clone_into(&mut self.tail);
        block.truncate(whole);
        Ok(())
    }
}

/// Where to cut the text into pieces of whole lines, each about a block long.
pub fn cuts(text: &[u8]) -> Vec<usize> {
    let pieces = (text.len() + BLOCK_LEN / 2) / BLOCK_LEN;
    let cut = |near| {
        text[..near]
            .iter()
            .rev()
            .take(BLOCK_LEN / 2)
            .position(|c| *c == b'\n')
            .map(|back| near - back)
    };
    let inner = (1..pieces).filter_map(|piece| cut(text.len() / pieces * piece));
    [0].into_iter().chain(inner).chain([text.len()]).collect()
}
