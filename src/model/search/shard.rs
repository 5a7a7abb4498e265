//! One worker's part of a sweep.

use std::str::FromStr;

use anyhow::Result;

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (1..=count).map(move |index| Self { index, count })
    }

    /// A run of neighbours.
    pub fn part_of<T>(self, all: &[T]) -> &[T] {
        &all[all.len() * (self.index - 1) / self.count..all.len() * self.index / self.count]
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        match (index.trim().parse::<u16>(), count.trim().parse::<u16>()) {
            (Ok(index), Ok(count)) if (1..=count).contains(&index) => Ok(Self {
                index: index.into(),
                count: count.into(),
            }),
            _ => Err("write I/N, with I from 1 to N".into()),
        }
    }
}
