//! Scripts that look as if they gave a verdict, but are broken or never got to their point. Only a
//! run's trace shows that.

use crate::model::probe::claims::Claims;
use crate::model::probe::script;
use crate::model::probe::statements::{Reached, Statements};
use crate::model::probe::workload::Form;
use crate::model::trial::facts::{Exception, Owner, RunFacts, Trace};
use crate::model::trial::failure_text::{passages, plain};
use crate::model::trial::origin::{OWN_FILE, own_lines, says};
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::run::Captured;

fn traced(run: &Captured) -> Option<(&RunFacts, &Trace)> {
    let facts = run.facts.as_ref()?;
    Some((facts, facts.trace.as_ref()?))
}

/// A name that the script uses and never defines.
fn is_own_typo(error: &Exception, statements: &Statements) -> bool {
    let is_its_own = error.source.as_ref().is_some_and(|source| {
        source.owner == Owner::Example && !source.through_package && !source.is_raise
    });
    is_its_own
        && !statements.has_star_import
        && ["NameError", "UnboundLocalError"].contains(&&*error.kind)
}

fn crashed(what: &str, error: &Exception) -> Blocked {
    Reason::Crashed.because(format!("{what}: {}", error.gist()))
}

/// For a run whose failure holds the text of `fails-with`.
pub fn check_failure_is_the_claimed_one(
    claims: &Claims,
    script: &str,
    run: &Captured,
) -> Result<(), Blocked> {
    let (Some(text), Some((facts, trace)), Form::Script) =
        (claims.failure_text(), traced(run), run.form())
    else {
        return Ok(());
    };
    if let Some(error) = &facts.exception {
        let is_meant = text.contains(&error.kind) || text.contains("is not defined");
        return match Statements::of(script) {
            Some(statements) if !is_meant && is_own_typo(error, &statements) => Err(crashed(
                "the text is only in the script's own mistake",
                error,
            )),
            _ => Ok(()),
        };
    }
    let others = facts
        .thread_exceptions
        .iter()
        .chain(&facts.child_exceptions);
    let mut errors = others.chain(&trace.caught).chain(&trace.unread);
    let code = script::code(script);
    let is_its_own_decision = trace.exit.is_some() && trace.caught.is_empty();
    if is_its_own_decision || errors.any(|error| says(error, text)) || !code.contains(text) {
        return Ok(());
    }
    let stderr = plain(&run.stderr);
    let is_anothers = |line: &&str| line.contains(text) && !code.contains(line.trim());
    let said = passages(run).join("\n");
    if said
        .lines()
        .filter(is_anothers)
        .any(|line| stderr.contains(line))
    {
        return Ok(());
    }
    const OWN_WORDS: &str = "the script prints the text itself, and fails for another reason";
    Err(match trace.caught.last() {
        Some(error) => crashed(OWN_WORDS, error),
        None => Reason::Crashed.because(OWN_WORDS),
    })
}

/// An error that nobody saw, where the claim is about an error.
fn check_nothing_died_unseen(text: &str, facts: &RunFacts, trace: &Trace) -> Result<(), Blocked> {
    if let Some(error) = facts.child_exceptions.first() {
        return Err(crashed(
            "a child process died, and the script went on",
            error,
        ));
    }
    if let Some(error) = trace.unread.first() {
        return Err(crashed(
            "a task or future failed, and nothing read its result",
            error,
        ));
    }
    match trace.caught.iter().find(|error| says(error, text)) {
        Some(error) => Err(Reason::SwallowedError.because(format!(
            "the script catches that very error, and goes on: {}",
            error.gist()
        ))),
        None => Ok(()),
    }
}

fn check_nothing_was_swallowed(
    trace: &Trace,
    statements: &Statements,
    reached: &Reached,
) -> Result<(), Blocked> {
    for error in &trace.caught {
        let Some(line) = own_lines(error).rfind(|line| statements.takes_any_error(*line)) else {
            continue;
        };
        if is_own_typo(error, statements) || statements.ends_with_its_handler(line, reached) {
            let detail = format!(
                "line {line} fails, and the script hides it: {}",
                error.gist()
            );
            return Err(Reason::SwallowedError.because(detail));
        }
    }
    Ok(())
}

fn check_nothing_was_left_out(
    script: &str,
    trace: &Trace,
    statements: &Statements,
    reached: &Reached,
) -> Result<(), Blocked> {
    if let Some(name) = statements.never_called(script, reached) {
        return Err(Reason::NeverRan.because(format!("`{name}` is never called")));
    }
    if let Some(test) = trace
        .skipped_tests
        .first()
        .filter(|_| !statements.has_run_a_test(reached))
    {
        return Err(
            Reason::NoTestRan.because(format!("no test ran to a result: {test} was skipped"))
        );
    }
    let exit = trace.exit.as_ref().filter(|place| place.file == OWN_FILE);
    match statements.left_undone(exit.map(|place| place.line), reached) {
        Some(line) => Err(Reason::NeverRan.because(format!("the script ends before line {line}"))),
        None => Ok(()),
    }
}

/// For a run with no symptom. A probe with a control has said for itself what a valid run is.
pub fn check_it_got_to_its_point(
    claims: &Claims,
    script: &str,
    run: &Captured,
) -> Result<(), Blocked> {
    let Some((facts, trace)) =
        traced(run).filter(|_| claims.control.is_none() && !claims.bug.is_empty())
    else {
        return Ok(());
    };
    // A library's own stray coroutine says nothing of the script.
    let is_its_own =
        |name: &&String| script.contains(&format!("{}(", name.rsplit('.').next().unwrap_or(name)));
    if let Some(name) = trace.never_awaited.iter().find(is_its_own) {
        return Err(Reason::NeverRan.because(format!(
            "`{name}` never ran: it is a coroutine, and nothing awaits it"
        )));
    }
    let has_the_right_output = claims.right_lines().is_some();
    if run.form() != Form::Script || has_the_right_output {
        return Ok(());
    }
    if let Some(text) = claims.failure_text() {
        check_nothing_died_unseen(text, facts, trace)?;
    }
    let reached = trace.lines.as_ref().and_then(|lines| lines.get(OWN_FILE));
    let (Some(reached), Some(statements)) = (reached, Statements::of(script)) else {
        return Ok(());
    };
    // A claim in CEL may well be about the error that its script reports.
    if claims.deciding_cel().next().is_none() {
        check_nothing_was_swallowed(trace, &statements, reached)?;
    }
    check_nothing_was_left_out(script, trace, &statements, reached)
}
