//! The faults that were injected, and the harm that was seen.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::faults::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Harm {
    LostRecord,
    DamagedRecord,
    /// A record or a finding that a command with no fault would not give. `blocked` is one.
    FalseVerdict,
    /// Also a command that does not end, or a later one that fails with no fault.
    WrongExit,
    ContainerLeft,
    ImageLeft,
    MountLeft,
    CgroupLeft,
    ProcessLeft,
    WorkFolderLeft,
}

const HARMS: [Harm; 10] = [
    Harm::LostRecord,
    Harm::DamagedRecord,
    Harm::FalseVerdict,
    Harm::WrongExit,
    Harm::ContainerLeft,
    Harm::ImageLeft,
    Harm::MountLeft,
    Harm::CgroupLeft,
    Harm::ProcessLeft,
    Harm::WorkFolderLeft,
];

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    injected: BTreeMap<Fault, u32>,
    harms: BTreeMap<Harm, u32>,
    pub records: u32,
    /// What was last done, to print beside any harm.
    #[serde(skip)]
    pub context: String,
}

impl Tally {
    pub fn count_fault(&mut self, fault: Fault) {
        *self.injected.entry(fault).or_default() += 1;
    }

    pub fn count(&mut self, harm: Harm, what: impl fmt::Display) {
        eprintln!("{harm:?}: {what}\n  after {}", self.context);
        *self.harms.entry(harm).or_default() += 1;
    }

    pub fn faults(&self) -> u32 {
        self.injected.values().sum()
    }

    pub fn shows_harm(&self) -> bool {
        !self.harms.is_empty()
    }

    pub fn add(&mut self, other: Self) {
        for (fault, count) in other.injected {
            *self.injected.entry(fault).or_default() += count;
        }
        for (harm, count) in other.harms {
            *self.harms.entry(harm).or_default() += count;
        }
        self.records += other.records;
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(
            out,
            "{} faults, and {} records checked",
            self.faults(),
            self.records
        )?;
        for (fault, count) in &self.injected {
            writeln!(out, "{count:>6} {fault:?}")?;
        }
        writeln!(out, "harm")?;
        for harm in HARMS {
            writeln!(out, "{:>6} {harm:?}", self.harms.get(&harm).unwrap_or(&0))?;
        }
        Ok(())
    }
}
