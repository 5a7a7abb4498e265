//! Masks what differs between runs and machines, by the table in `masks.toml`.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::json;

/// The name in /fixture of what [`for_guests`] gives.
pub const GUEST_FILE: &str = "masks.json";

/// The table's opening comment explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    printed: Option<String>,
    #[serde(default)]
    mask: String,
    pasted: Option<String>,
    #[serde(default)]
    matches: String,
    reported: Option<String>,
}

#[derive(Deserialize)]
struct Table {
    row: Vec<Row>,
}

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let table: Table = toml::from_str(include_str!("masks.toml")).expect("a valid table");
    table.row
});

/// Each pattern is one group, in the order given.
fn any_of<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Regex {
    let groups = Vec::from_iter(patterns.into_iter().map(|pattern| format!("({pattern})")));
    Regex::new(&groups.join("|")).expect("valid patterns")
}

/// The masks that the programs in a sandbox put on what they print, as JSON.
pub fn for_guests() -> String {
    let mut masks = Vec::new();
    for row in ROWS.iter().filter(|row| row.printed.is_some()) {
        masks.push(json!({"name": row.name, "printed": row.printed, "mask": row.mask}));
    }
    format!("{:#}\n", json!(masks))
}

/// With `<A at 0x7f12ab34>` as `<A at 0x...>`.
pub fn without_addresses(printed: &str) -> String {
    static ADDRESS: LazyLock<(Regex, &str)> = LazyLock::new(|| {
        let row = ROWS.iter().find(|row| row.name == "address");
        let row = row.expect("the table has it");
        (any_of(&row.printed), &row.mask)
    });
    ADDRESS.0.replace_all(printed, ADDRESS.1).into_owned()
}

/// A pattern for what a run prints where another machine printed `line`.
/// `literal` makes the pattern for a piece that is the same on both.
pub fn pattern_of_pasted(line: &str, literal: impl Fn(&str) -> String) -> String {
    static PASTED: LazyLock<Regex> =
        LazyLock::new(|| any_of(ROWS.iter().flat_map(|row| &row.pasted)));
    let (mut pattern, mut done) = (String::new(), 0);
    for found in PASTED.captures_iter(line) {
        let whole = found.get_match();
        let rows = ROWS.iter().filter(|row| row.pasted.is_some());
        let mut groups = rows.zip(found.iter().skip(1));
        let (row, _) = groups
            .find(|(_, group)| group.is_some())
            .expect("each row is a group");
        let last_name = whole.as_str().rsplit(['/', '\\']).next();
        let file = last_name.filter(|name| name.contains('.'));
        let here = row
            .matches
            .replace("FILE", &regex::escape(file.unwrap_or_default()));
        pattern += &literal(&line[done..whole.start()]);
        pattern += &format!("(?:{here}|{})", literal(whole.as_str()));
        done = whole.end();
    }
    pattern + &literal(&line[done..])
}

/// The pieces of a reported message that any machine would print. There is at least one.
pub fn repeatable_parts(message: &str) -> Vec<&str> {
    static REPORTED: LazyLock<Regex> =
        LazyLock::new(|| any_of(ROWS.iter().flat_map(|row| &row.reported)));
    REPORTED.split(message).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_pattern_has_no_group_that_would_shift_the_rows() {
        for row in ROWS.iter().filter(|row| row.pasted.is_some()) {
            assert_eq!(any_of(&row.pasted).captures_len(), 2, "{}", row.name);
        }
    }

    #[test]
    fn an_address_is_masked_and_an_offset_is_not() {
        assert_eq!(
            without_addresses("<A at 0x7f12ab34>: bad byte at 0x1f"),
            "<A at 0x...>: bad byte at 0x1f"
        );
    }
}
