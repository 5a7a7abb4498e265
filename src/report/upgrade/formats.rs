//! Lays the account of an upgrade out for a terminal, a pull request and a browser.

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::json;

use crate::model::hint::Reader;
use crate::ops::project::result::UpgradeResult;
use crate::report::escape::{fenced, markdown, one_line, shortened, visible};
use crate::report::upgrade::account::{Account, why_set_aside};

/// With these, a comment always fits GitHub's limit.
const MOST_LISTED: usize = 30;
const LONGEST_NAME: usize = 200;
const LONGEST_COMMENT: usize = 60_000;

/// What is folded away below the answer.
#[derive(Serialize)]
struct Detail {
    title: String,
    lines: Vec<String>,
}

fn details(result: &UpgradeResult) -> Vec<Detail> {
    let mut all = Vec::new();
    let mut add = |title: String, lines: Vec<String>| {
        all.extend((!lines.is_empty()).then_some(Detail { title, lines }));
    };
    for breakage in &result.breakages {
        let names = breakage
            .members
            .iter()
            .map(|it| format!("{} {}", it.name, it.to));
        let title = format!("Tests broken by {}", Vec::from_iter(names).join(" and "));
        add(title, Vec::from_iter(breakage.tests.clone()));
    }
    add(
        "Broken tests with no culprit".into(),
        result.unexplained().iter().map(|it| it.0.clone()).collect(),
    );
    let aside = result
        .set_aside
        .iter()
        .map(|(test, why)| format!("{test} ({})", why_set_aside(*why)));
    add("Tests set aside".into(), aside.collect());
    add(
        "The upgrade".into(),
        result.changes.iter().map(ToString::to_string).collect(),
    );
    if let Some(safe) = result
        .safe
        .as_ref()
        .filter(|safe| safe.changes != result.changes)
    {
        add(
            "The part that breaks nothing".into(),
            safe.changes.iter().map(ToString::to_string).collect(),
        );
    }
    all
}

/// Nothing is wrapped, so that a command can be pasted.
pub fn text(result: &UpgradeResult, reader: Reader) -> String {
    let account = Account::of(result, reader);
    let mut lines = vec![account.headline];
    for point in account.points {
        lines.push(format!("- {}", point.says));
        lines.extend(point.quoted.iter().map(|line| format!("    {line}")));
    }
    lines.extend(account.advice);
    lines.extend(account.commands.iter().map(|line| format!("    {line}")));
    lines.extend(account.set_aside);
    visible(&lines.join("\n")) + "\n"
}

pub fn comment(result: &UpgradeResult) -> String {
    let account = Account::of(result, Reader::Terminal);
    let mut blocks = vec![format!("**{}**\n", markdown(&account.headline))];
    for point in &account.points {
        blocks.push(format!("{}.\n", markdown(&point.says)));
        blocks.extend((!point.quoted.is_empty()).then(|| fenced("text", &point.quoted.join("\n"))));
    }
    blocks.extend(account.advice.map(|advice| markdown(&advice) + "\n"));
    blocks
        .extend((!account.commands.is_empty()).then(|| fenced("sh", &account.commands.join("\n"))));
    blocks.extend(account.set_aside.map(|line| line + "\n"));
    for Detail { title, lines } in details(result) {
        let shown = lines
            .iter()
            .take(MOST_LISTED)
            .map(|line| shortened(&one_line(line), LONGEST_NAME));
        let more =
            (lines.len() > MOST_LISTED).then(|| format!("… {} more", lines.len() - MOST_LISTED));
        let list = fenced("text", &Vec::from_iter(shown.chain(more)).join("\n"));
        blocks.push(format!(
            "<details><summary>{title}</summary>\n\n{list}\n</details>\n"
        ));
    }
    let mut length = 0;
    blocks.retain(|block| {
        length += block.len() + 1;
        length < LONGEST_COMMENT
    });
    blocks.join("\n")
}

pub fn html(result: &UpgradeResult) -> Result<String> {
    let account = Account::of(result, Reader::Terminal);
    let values = json!({"project": result.project, "account": account, "details": details(result)});
    // The name makes the template escape every value.
    let page = Environment::new().render_named_str(
        "page.html",
        include_str!("page.html"),
        Serde(values),
    )?;
    Ok(visible(&page) + "\n")
}
