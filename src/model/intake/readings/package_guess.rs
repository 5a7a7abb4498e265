//! Which package a report is about, where nobody said.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::intake::pieces::blocks::{Block, Content};
use crate::model::intake::pieces::names::{Names, is_standard};
use crate::model::intake::pieces::report::BugReport;
use crate::model::intake::pieces::versions::Standing;
use crate::model::intake::readings::commands::USUAL_PROGRAMS;
use crate::model::package::import_names::{package_of, provides};
use crate::model::probe::outline::Outline;
use crate::model::probe::prompts::{Prompt, starts_with_prompt};
use crate::model::probe::transcript::Transcript;

/// Named in many reports, and the subject of few.
const BYSTANDERS: [&str; 12] = [
    "python",
    "python3",
    "pip",
    "setuptools",
    "ipython",
    "ubuntu",
    "debian",
    "macos",
    "windows",
    "linux",
    "gcc",
    "conda",
];

static INSTALLED_FRAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:site|dist)-packages[/\\](\w+)").unwrap());

/// The modules that a block imports, and the programs that it runs or installs.
fn used_by(block: &Block) -> Vec<String> {
    let (mut used, mut codes) = (Vec::new(), Vec::new());
    if block.content == Content::Python {
        codes.push(block.text.clone());
    } else if block.text.lines().any(starts_with_prompt) {
        let transcript = Transcript::of(&block.text);
        used.extend(
            transcript
                .installs
                .requirements
                .iter()
                .map(|wanted| wanted.name().to_owned()),
        );
        let commands = transcript
            .steps
            .iter()
            .filter(|step| step.prompt == Prompt::Shell);
        let programs = commands
            .filter_map(|step| step.code.trim_start_matches("python -m ").split(' ').next());
        used.extend(
            programs
                .filter(|program| !USUAL_PROGRAMS.contains(program) || *program == "pytest")
                .map(String::from),
        );
        codes.extend(
            transcript
                .steps
                .into_iter()
                .filter(|step| step.prompt != Prompt::Shell)
                .map(|step| step.code),
        );
    }
    let code = codes.join("\n");
    let names = Names::of(&code);
    let restored = names
        .free
        .iter()
        .filter_map(|name| names.usual_import(name));
    for code in restored.chain([code.clone()]) {
        let imports = Outline::of(&code).imports;
        used.extend(
            imports
                .iter()
                .filter_map(|import| import.split('.').next())
                .map(String::from),
        );
    }
    let is_a_bare_module =
        |name: &&String| names.is_used_as_a_module(name) && names.usual_import(name).is_none();
    // Short ones, such as `df`, are variables.
    used.extend(
        names
            .free
            .iter()
            .filter(is_a_bare_module)
            .filter(|name| name.len() > 4)
            .cloned(),
    );
    used.retain(|module| !is_standard(module));
    used
}

/// The likeliest first. `repository` is the name of the one that the report was filed in.
pub fn guess_packages(report: &BugReport, repository: Option<&str>) -> Vec<String> {
    // Each kind of symptom counts once, so that a long traceback does not outweigh the rest.
    let mut signs: BTreeMap<String, [usize; 4]> = BTreeMap::new();
    let mut note = |name: &str, kind: usize, weight: usize| {
        if let Some(package) = package_of(name).filter(|package| !BYSTANDERS.contains(&&**package))
        {
            let known = &mut signs.entry(package).or_default()[kind];
            *known = weight.max(*known);
        }
    };
    repository.into_iter().for_each(|name| note(name, 0, 9));
    for block in &report.blocks {
        for module in used_by(block) {
            note(
                &module,
                1,
                if Names::is_well_known(&module) { 2 } else { 3 },
            );
        }
        for (position, frame) in INSTALLED_FRAME.captures_iter(&block.text).enumerate() {
            note(&frame[1], 2, if position == 0 { 2 } else { 1 });
        }
    }
    let mentions = &report.versions.mentions;
    for mention in mentions {
        let is_one_of_few = mentions.len() <= 4 || mention.standing != Standing::Listed;
        mention
            .name
            .iter()
            .for_each(|name| note(name, 3, if is_one_of_few { 2 } else { 1 }));
    }
    let title = report.title.as_deref().unwrap_or_default();
    let mut scored = Vec::new();
    for (package, weights) in signs {
        let mut words = title
            .split(|character: char| !character.is_alphanumeric() && !"-_".contains(character));
        let is_in_title = words.any(|word| provides(&package, word));
        let score = weights.iter().sum::<usize>() + 2 * usize::from(is_in_title);
        // A word before a number in prose is not enough by itself.
        if score > 2 || weights[1] > 0 {
            scored.push((std::cmp::Reverse(score), package));
        }
    }
    scored.sort();
    scored.into_iter().map(|(_, package)| package).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(text: &str) -> Option<String> {
        guess_packages(&BugReport::read(text), None)
            .into_iter()
            .next()
    }

    #[test]
    fn an_import_names_its_package() {
        let text = "```\nimport os, numpy\nfrom sklearn import svm\n```";
        assert_eq!(best(text).unwrap(), "scikit-learn");
    }

    #[test]
    fn a_version_in_the_title_is_enough() {
        assert_eq!(best("Wrong brackets (sympy 1.3)").unwrap(), "sympy");
    }

    #[test]
    fn the_imported_package_outranks_the_one_in_its_traceback() {
        let text = "```\nimport jinja2\n```\nImportError: no (/lib/site-packages/markupsafe/a.py)";
        assert_eq!(best(text).unwrap(), "jinja2");
    }

    #[test]
    fn prose_alone_names_none() {
        assert_eq!(best("The help looks odd on Ubuntu 22.04"), None);
    }
}
