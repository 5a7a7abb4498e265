//! Which wheel fits a base best (PEPs 425, 600 and 656).

use crate::model::package::base::{Arch, Libc};
use crate::model::package::python::Python;

/// What a wheel has to fit.
#[derive(Clone, Debug)]
pub struct Machine {
    pub python: Python,
    pub python_version: pep440_rs::Version,
    pub arch: Arch,
    pub libc: Libc,
}

#[derive(Clone, Copy, Debug)]
pub struct WheelTags<'a> {
    build: u64,
    pythons: &'a str,
    abis: &'a str,
    platforms: &'a str,
}

impl<'a> WheelTags<'a> {
    pub fn of(file: &'a str) -> Option<Self> {
        let parts: Vec<_> = file.strip_suffix(".whl")?.split('-').collect();
        let (build, [pythons, abis, platforms]) = match parts[..] {
            [_, _, python, abi, platform] => ("", [python, abi, platform]),
            [_, _, build, python, abi, platform] => (build, [python, abi, platform]),
            _ => return None,
        };
        let digits = build
            .split(|c: char| !c.is_ascii_digit())
            .next()
            .unwrap_or_default();
        Some(Self {
            build: digits.parse().unwrap_or(0),
            pythons,
            abis,
            platforms,
        })
    }

    /// Higher fits better, in pip's order; `None` does not fit.
    pub fn rank(&self, machine: &Machine) -> Option<impl Ord + use<>> {
        let platform = self
            .platforms
            .split('.')
            .filter_map(|tag| platform_rank(tag, machine))
            .max()?;
        let python = self.python_rank(machine.python)?;
        let is_native = platform > 0;
        Some((is_native, python, platform, self.build))
    }

    pub fn python_rank(&self, python: Python) -> Option<(u8, u8)> {
        let mut best = None;
        for tag in self.pythons.split('.') {
            for abi in self.abis.split('.') {
                best = best.max(interpreter_rank(tag, abi, python));
            }
        }
        best
    }

    /// Whether it is pure, or for Linux on an architecture that `probe` runs on.
    pub fn is_for_linux(&self) -> bool {
        self.platforms
            .split('.')
            .any(|tag| tag == "any" || is_known_linux(tag))
    }

    pub fn is_native(&self) -> bool {
        self.platforms != "any"
    }
}

/// Higher fits better; `None` does not fit.
fn platform_rank(tag: &str, machine: &Machine) -> Option<u32> {
    if tag == "any" {
        return Some(0);
    }
    let system = tag
        .strip_suffix(machine.arch.machine())?
        .strip_suffix('_')?;
    let (needed, available) = match (system, machine.libc) {
        ("linux", _) => return Some(1),
        ("manylinux1", Libc::Glibc(minor)) => (5, minor),
        ("manylinux2010", Libc::Glibc(minor)) => (12, minor),
        ("manylinux2014", Libc::Glibc(minor)) => (17, minor),
        (_, Libc::Glibc(minor)) => (system.strip_prefix("manylinux_2_")?.parse().ok()?, minor),
        (_, Libc::Musl) => (system.strip_prefix("musllinux_1_")?.parse().ok()?, 2),
    };
    (needed <= available).then_some(needed + 2)
}

fn is_known_linux(tag: &str) -> bool {
    tag.contains("linux") && Arch::ALL.iter().any(|arch| tag.ends_with(arch.machine()))
}

/// How specific a Python tag and its ABI are, then the minor they name. `None` does not fit.
fn interpreter_rank(tag: &str, abi: &str, python: Python) -> Option<(u8, u8)> {
    if let Some(minor) = minor_after("cp3", tag) {
        return match abi {
            "abi3" if minor <= python.minor => Some((2, minor)),
            "none" if minor == python.minor => Some((1, minor)),
            // Up to 3.7 the ABI has an `m` at its end.
            _ if abi.strip_suffix('m').unwrap_or(abi) == tag && minor == python.minor => {
                Some((3, minor))
            }
            _ => None,
        };
    }
    if abi != "none" {
        return None;
    }
    if tag == "py3" {
        return Some((0, python.minor));
    }
    let minor = minor_after("py3", tag)?;
    (minor <= python.minor).then_some((0, minor))
}

fn minor_after(prefix: &str, tag: &str) -> Option<u8> {
    tag.strip_prefix(prefix)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(tags: &str) -> Option<impl Ord + use<>> {
        let python = Python::DEFAULT;
        let machine = Machine {
            python,
            python_version: python.late_patch(),
            arch: Arch::Amd64,
            libc: Libc::Glibc(36),
        };
        let file = format!("x-1-{tags}.whl");
        WheelTags::of(&file).unwrap().rank(&machine)
    }

    #[test]
    fn wheels_rank_as_pip_ranks_them() {
        let worst_first = [
            "py2.py3-none-any",
            "py3-none-manylinux_2_28_x86_64",
            "cp37-abi3-manylinux1_x86_64",
            "cp312-cp312-manylinux2014_x86_64",
            "cp312-cp312-manylinux_2_5_x86_64.manylinux_2_28_x86_64",
        ];
        assert!(rank(worst_first[0]).is_some());
        assert!(worst_first.is_sorted_by(|a, b| rank(a) < rank(b)));
    }

    #[test]
    fn wheels_for_other_machines_have_no_rank() {
        let unfit = [
            "py2-none-any",
            "cp313-abi3-manylinux1_x86_64",
            "cp312-cp312t-manylinux1_x86_64",
            "cp312-cp312-manylinux_2_39_x86_64",
            "cp312-cp312-manylinux2014_aarch64",
            "cp312-cp312-musllinux_1_2_x86_64",
            "py3-none-macosx_10_9_x86_64",
        ];
        for tags in unfit {
            assert!(rank(tags).is_none(), "{tags}");
        }
    }
}
