//! What a regular expression costs, as bytes of a claim's reading. A short one can cost a lot,
//! since `(\w{100}){100}` stands for ten thousand copies of a large class.

use regex_syntax::hir::{Class, Hir, HirKind};

const PARSING: u64 = 64 * 1024;
/// A character may name a class, whose cases are then folded.
const PARSING_A_CHARACTER: u64 = 8 * 1024;
const COMPILING_A_RANGE: u64 = 128;
/// The worst search visits every position for every byte, but few do.
const POSITIONS_FOR_A_BYTE: u64 = 4;

/// Of a pattern with its repeats written out.
#[derive(Clone, Copy, Default)]
pub struct PatternSize {
    /// Its characters and classes.
    positions: u64,
    /// The ranges of characters that those stand for.
    ranges: u64,
}

pub fn of_parsing(pattern: &str) -> u64 {
    PARSING + PARSING_A_CHARACTER * pattern.len() as u64
}

impl PatternSize {
    /// A pattern that does not parse is never compiled, and so has no size.
    pub fn of(pattern: &str) -> Self {
        regex_syntax::parse(pattern).map_or_else(|_| Self::default(), |tree| Self::of_tree(&tree))
    }

    fn of_tree(tree: &Hir) -> Self {
        let (positions, ranges) = match tree.kind() {
            HirKind::Empty | HirKind::Look(_) => (1, 1),
            HirKind::Literal(text) => (text.0.len(), text.0.len()),
            HirKind::Class(Class::Unicode(class)) => (1, class.ranges().len()),
            HirKind::Class(Class::Bytes(class)) => (1, class.ranges().len()),
            HirKind::Capture(group) => return Self::of_tree(&group.sub),
            HirKind::Repetition(repeat) => {
                let copies = repeat.max.unwrap_or(repeat.min).max(1);
                return Self::of_tree(&repeat.sub).times(copies.into());
            }
            HirKind::Concat(parts) | HirKind::Alternation(parts) => {
                let sizes = parts.iter().map(Self::of_tree);
                return sizes.fold(Self::default(), Self::plus);
            }
        };
        Self {
            positions: positions as u64,
            ranges: ranges as u64,
        }
    }

    fn times(self, copies: u64) -> Self {
        Self {
            positions: self.positions.saturating_mul(copies),
            ranges: self.ranges.saturating_mul(copies),
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            positions: self.positions.saturating_add(other.positions),
            ranges: self.ranges.saturating_add(other.ranges),
        }
    }

    pub fn cost_of_compiling(self) -> u64 {
        self.ranges.saturating_mul(COMPILING_A_RANGE)
    }

    pub fn cost_of_searching(self, text: &str) -> u64 {
        self.positions.saturating_mul(text.len() as u64) / POSITIONS_FOR_A_BYTE
    }
}
