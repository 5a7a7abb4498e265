//! Ways to write an example as a pytest test, the tidiest first. Runs choose among them.

use std::collections::BTreeSet;

use ruff_python_ast::{Expr, Stmt};

use crate::model::probe::outline::dotted_name;
use crate::model::probe::script;
use crate::model::probe::symptom::ReadyMade;
use crate::model::probe::transcript::Transcript;
use crate::model::probe::workload::Form;
use crate::model::syntax::{Syntax, span, string_literal};
use crate::model::trial::failure_text::plain;
use crate::model::trial::record::Record;
use crate::model::trial::run::Output;

const INDENT: &str = "    ";
const LONGEST_NAME: usize = 60;
const MOST_LINES_CHECKED: usize = 3;

/// Lines of the test that come from us, and the fixtures that they use.
#[derive(Clone, Default)]
struct Addition {
    lines: Vec<String>,
    fixtures: BTreeSet<&'static str>,
}

/// Which of the example's statements stay outside the test's function.
#[derive(Clone, Copy, PartialEq)]
enum Outside {
    Imports,
    /// For classes that have to be found by name, and for globals.
    Definitions,
    /// For imports of the example's own files.
    Nothing,
}

struct Writer<'a> {
    /// Of the run after the change.
    record: &'a Record,
    set_up: Addition,
}

fn printed(record: &Record) -> String {
    record
        .captured()
        .next()
        .map(|run| plain(&run.stdout).into_owned())
        .unwrap_or_default()
}

fn right_output(record: &Record) -> Option<&str> {
    let claims = &record.probe.claims;
    claims.right_lines().or(claims.right_output.as_deref())
}

fn function_name(record: &Record) -> String {
    let title = record
        .probe
        .prose
        .title
        .as_ref()
        .unwrap_or(&record.probe.name)
        .to_lowercase();
    let mut name = String::from("test");
    for word in title
        .replace(['\'', '’'], "")
        .split(|it: char| !it.is_ascii_alphanumeric())
    {
        if name.len() + word.len() >= LONGEST_NAME {
            break;
        }
        if !["", "a", "an", "the", "bug", "probe", "test"].contains(&word) {
            name += &format!("_{word}");
        }
    }
    if name == "test" {
        "test_regression".into()
    } else {
        name
    }
}

fn docstring(record: &Record) -> Option<String> {
    let address = record.probe.prose.source_url.as_ref()?;
    Some(format!(
        "\"\"\"Regression test for {}\"\"\"",
        address.replace(['"', '\\', '\n'], "")
    ))
}

/// `code` with a comparison in the place of its last line, if that shows a value.
fn comparing_its_value(code: &str, right: &str) -> Option<Vec<String>> {
    let syntax = Syntax::of(code)?;
    let last = syntax.body().last()?.as_expr_stmt()?;
    let (mut value, mut shown_by) = (&*last.value, "repr");
    for (function, by) in [("print", "str"), ("repr", "repr")] {
        if let Expr::Call(call) = value
            && dotted_name(&call.func) == function
        {
            (value, shown_by) = (
                call.arguments
                    .args
                    .first()
                    .filter(|_| call.arguments.len() == 1)?,
                by,
            );
        }
    }
    let (before, value) = (&code[..span(last).start], syntax.text_of(value));
    let mut codes = vec![format!(
        "{before}assert {shown_by}({value}) == {}",
        string_literal(right)
    )];
    if right.starts_with(|it: char| it.is_ascii_digit() || "[{('\"".contains(it)) {
        codes.insert(0, format!("{before}assert {value} == {right}"));
    }
    Some(codes)
}

fn of_commands(record: &Record) -> Vec<String> {
    let (text, workload) = (&record.probe.script, &record.experiment.inputs.workload);
    let command = string_literal(&match workload.form {
        Form::Session => {
            Vec::from_iter(Transcript::of(text).steps.into_iter().map(|it| it.code)).join("\n")
        }
        Form::Shell => script::code(text),
        _ => workload.command.clone().unwrap_or_default(),
    });
    let run =
        |check| format!("import subprocess\nsubprocess.run({command}, shell=True, check={check})");
    vec![run("True"), run("False")]
}

/// What the test may assert once the example has run.
fn checks(before: &Record, after: &Record) -> Vec<Addition> {
    let is_a_command = after
        .experiment
        .inputs
        .workload
        .form
        .is_started_by_a_shell();
    let capture = if is_a_command { "capfd" } else { "capsys" };
    let of_output = |streams: &str, lines: Vec<String>| Addition {
        lines: [vec![format!("output = {streams}")], lines].concat(),
        fixtures: [capture].into(),
    };
    let prints = |texts: Vec<&str>| {
        let lines = texts.iter().map(|text| match text.contains('\n') {
            true => format!("assert {} in output", string_literal(text)),
            false => format!("assert {} in output.splitlines()", string_literal(text)),
        });
        of_output(&format!("{capture}.readouterr().out"), lines.collect())
    };
    if let Some(right) = right_output(after) {
        return vec![prints(vec![right])];
    }
    let mut all = Vec::new();
    for symptom in after.probe.claims.ready_made() {
        all.push(match symptom {
            ReadyMade::Warns { text } => Addition {
                lines: vec![
                    "warned = [f\"{each.category.__name__}: {each.message}\" for each in recwarn]"
                        .into(),
                    format!(
                        "assert {} not in \"\\n\".join(warned)",
                        string_literal(text)
                    ),
                ],
                fixtures: ["recwarn"].into(),
            },
            _ => Addition::default(),
        });
    }
    let (old, new) = (printed(before), printed(after));
    let only_new = new
        .lines()
        .filter(|line| !old.lines().any(|it| it == *line) && !line.trim().is_empty());
    let only_new = Vec::from_iter(only_new.take(MOST_LINES_CHECKED));
    all.extend(
        (!only_new.is_empty() && after.verdict.identical != Some(false)).then(|| prints(only_new)),
    );
    for text in after.probe.claims.ready_made().flat_map(ReadyMade::value) {
        let line = format!("assert {} not in output", string_literal(text));
        all.push(of_output(
            &format!("\"\".join({capture}.readouterr())"),
            vec![line],
        ));
    }
    all
}

/// `None` if it has a file that is not text.
fn set_up(record: &Record) -> Option<Addition> {
    let (inputs, mut set_up) = (&record.experiment.inputs, Addition::default());
    let mut folders = BTreeSet::new();
    for (path, content) in &record.probe.files {
        if let Some((folder, _)) = path.rsplit_once('/').filter(|it| folders.insert(it.0)) {
            let folder = string_literal(folder);
            set_up.lines.push(format!(
                "(tmp_path / {folder}).mkdir(parents=True, exist_ok=True)"
            ));
        }
        match content {
            _ if path.ends_with('/') => {}
            Output::Text(text) => {
                let (path, text) = (string_literal(path), string_literal(text));
                set_up.lines.push(format!(
                    "(tmp_path / {path}).write_text({text}, encoding=\"utf-8\")"
                ));
            }
            _ => return None,
        }
    }
    let code = script::code(&record.probe.script);
    let may_write = ["open(", ".write_", "mkdir", "makedirs"]
        .iter()
        .any(|it| code.contains(it));
    if !set_up.lines.is_empty() || may_write || inputs.workload.form.is_started_by_a_shell() {
        set_up.lines.push("monkeypatch.chdir(tmp_path)".into());
        set_up.fixtures.extend(["monkeypatch", "tmp_path"]);
    }
    if !inputs.workload.modules().is_empty() {
        set_up
            .lines
            .push("monkeypatch.syspath_prepend(tmp_path)".into());
    }
    for (name, value) in &inputs.env {
        let (name, value) = (string_literal(name), string_literal(value));
        set_up
            .lines
            .push(format!("monkeypatch.setenv({name}, {value})"));
        set_up.fixtures.insert("monkeypatch");
    }
    Some(set_up)
}

/// Without its docstring, and with what `if __name__ == "__main__"` holds in the place of that.
fn statements_of<'a>(syntax: &'a Syntax) -> Vec<&'a Stmt> {
    let mut all = Vec::new();
    for statement in syntax.body() {
        match statement {
            Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
            Stmt::If(it) if matches!(&*it.test, Expr::Compare(it) if dotted_name(&it.left) == "__name__") =>
            {
                all.extend(&it.body);
            }
            other => all.push(other),
        }
    }
    all
}

fn is_a_definition(statement: &Stmt) -> bool {
    statement.is_function_def_stmt() || statement.is_class_def_stmt()
}

/// Blank lines stay where the example has them, and surround each definition.
fn laid_out(syntax: &Syntax, statements: &[&Stmt], indent: &str) -> String {
    let mut text = String::new();
    for (position, statement) in statements.iter().enumerate() {
        let before = &syntax.text[..span(*statement).start];
        let is_set_apart = before[before.trim_end().len()..].matches('\n').count() > 1;
        text += match position.checked_sub(1).map(|at| statements[at]) {
            None => "",
            Some(last) if is_a_definition(last) || is_a_definition(statement) => match indent {
                "" => "\n\n",
                _ => "\n",
            },
            Some(_) if is_set_apart => "\n",
            Some(_) => "",
        };
        text += &format!("{indent}{}\n", syntax.moved(span(*statement), indent));
    }
    text
}

impl Writer<'_> {
    fn text(&self, code: &str, outside: Outside, exits: bool, check: &Addition) -> Option<String> {
        let syntax = Syntax::of(code)?;
        let statements = statements_of(&syntax);
        let last_definition = statements.iter().rposition(|it| is_a_definition(it));
        let (mut top, mut body) = (Vec::new(), Vec::new());
        for (position, statement) in statements.into_iter().enumerate() {
            let stays = match statement {
                Stmt::ImportFrom(it)
                    if &it.names[0].name == "*" || it.module.as_deref() == Some("__future__") =>
                {
                    true
                }
                Stmt::Import(_) | Stmt::ImportFrom(_) => outside != Outside::Nothing,
                _ => outside == Outside::Definitions && Some(position) <= last_definition,
            };
            if stays { &mut top } else { &mut body }.push(statement);
        }
        let (last, others) = body.split_last()?;
        if exits
            && !matches!(last, Stmt::Expr(it) if it.value.is_call_expr() && dotted_name(&it.value) != "print")
        {
            return None;
        }
        let lines =
            |lines: &[String]| String::from_iter(lines.iter().map(|it| format!("{INDENT}{it}\n")));
        let (mut fixtures, mut top) = (
            &self.set_up.fixtures | &check.fixtures,
            laid_out(&syntax, &top, ""),
        );
        let mut inside =
            lines(&Vec::from_iter(docstring(self.record))) + &lines(&self.set_up.lines);
        if exits {
            fixtures.insert("monkeypatch");
            if !top.contains("import pytest\n") {
                top += "import pytest\n";
            }
            inside += &lines(&["monkeypatch.setattr(\"sys.argv\", [\"example\"])".into()]);
            inside += &laid_out(&syntax, others, INDENT);
            inside += &lines(&["with pytest.raises(SystemExit) as ended:".into()]);
            inside += &laid_out(&syntax, &[last], &INDENT.repeat(2));
            inside += &lines(&["assert not ended.value.code".into()]);
        } else {
            inside += &laid_out(&syntax, &body, INDENT);
        }
        let (name, fixtures) = (
            function_name(self.record),
            Vec::from_iter(fixtures).join(", "),
        );
        let text = format!(
            "{top}\n\ndef {name}({fixtures}):\n{inside}{}",
            lines(&check.lines)
        );
        Some(text.trim_start().into())
    }
}

/// From the example's records before and after the change. Empty if it needs more than a test can set up.
pub fn test_drafts(before: &Record, after: &Record) -> Vec<String> {
    let (workload, code) = (
        &after.experiment.inputs.workload,
        script::code(&after.probe.script),
    );
    let Some(set_up) = set_up(after).filter(|_| !workload.has_surroundings()) else {
        return Vec::new();
    };
    let codes = match workload.form {
        Form::Tests => {
            let top = docstring(after).map(|text| text + "\n\n");
            return vec![format!("{}{code}\n", top.unwrap_or_default())];
        }
        Form::Script | Form::Suite => vec![code],
        Form::Transcript => {
            let steps = Transcript::of(&after.probe.script).steps;
            vec![Vec::from_iter(steps.iter().map(|it| it.code.trim_end())).join("\n")]
        }
        Form::Session | Form::Shell | Form::Command => of_commands(after),
    };
    let comparing = right_output(after).and_then(|right| comparing_its_value(&codes[0], right));
    let comparing = comparing.filter(|_| !workload.form.is_started_by_a_shell());
    let mut bodies = Vec::from_iter(
        comparing
            .into_iter()
            .flatten()
            .map(|code| (code, Addition::default())),
    );
    for check in checks(before, after) {
        bodies.extend(codes.iter().map(|code| (code.clone(), check.clone())));
    }
    let second = if workload.modules().is_empty() {
        Outside::Definitions
    } else {
        Outside::Nothing
    };
    let (writer, mut drafts) = (
        Writer {
            record: after,
            set_up,
        },
        Vec::new(),
    );
    for (code, check) in &bodies {
        for (outside, exits) in [
            (Outside::Imports, false),
            (second, false),
            (Outside::Imports, true),
        ] {
            let draft = writer.text(code, outside, exits, check);
            drafts.extend(draft.filter(|draft| !drafts.contains(draft)));
        }
    }
    drafts
}
