//! Evaluates a claim's CEL on one run, and explains one that cannot be evaluated.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError};

use crate::model::limits::CLAIM_READING;
use crate::model::probe::cel_compile::compile_once;
use crate::model::probe::cel_variables::{RUN_KEYS, add_variables};
use crate::model::probe::metering;
use crate::model::suggest;
use crate::model::trial::observation::{Observation, leaves};
use crate::model::trial::run::Captured;
use crate::model::units::show_size;

/// One run, ready to have claims put to it.
pub struct Facts<'a> {
    context: Context<'static, 'static>,
    observation: Option<&'a Observation>,
}

impl<'a> Facts<'a> {
    pub fn new(run: &Captured, observation: Option<&'a Observation>) -> Self {
        static FUNCTIONS: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));
        let mut context = Context::with_env(FUNCTIONS.clone());
        context
            .add_function(metering::METER, metering::read)
            .expect("the name is free");
        context
            .add_function(metering::METERED_MATCHES, metering::matches)
            .expect("the name is free");
        add_variables(&mut context, run, observation);
        Self {
            context,
            observation,
        }
    }

    pub fn holds(&self, claim: &str) -> Result<bool, String> {
        let program = compile_once(claim)?;
        metering::start();
        match catch_unwind(AssertUnwindSafe(|| {
            cel::Value::resolve(&program, &self.context)
        })) {
            Ok(Ok(cel::Value::Bool(holds))) => Ok(holds),
            Ok(Ok(other)) => Err(format!("it gives a {}, not true or false", other.type_of())),
            Ok(Err(ExecutionError::NoSuchKey(key) | ExecutionError::UndeclaredReference(key))) => {
                Err(self.missing(&key))
            }
            Ok(Err(error)) => Err(error.to_string().chars().take(300).collect()),
            Err(why) if why.is::<metering::Exhausted>() => Err(format!(
                "it reads over {} of data, counting each round of its loops and the work of its patterns; \
                 try working the answer out in the script, and printing it for a shorter claim",
                show_size(CLAIM_READING)
            )),
            Err(_) => Err("it cannot be evaluated".into()),
        }
    }

    fn missing(&self, key: &str) -> String {
        let paths = self.observation.map(leaves).unwrap_or_default();
        let observed = paths.keys().flat_map(|path| path.split(['.', '[']));
        let known = observed.chain(RUN_KEYS.split(' '));
        let meant = match key {
            "True" => Some("true"),
            "False" => Some("false"),
            "None" => Some("null"),
            "len" => Some("size"),
            _ => suggest::nearest(key, known),
        };
        match meant {
            Some(meant) if meant != key => format!("there is no `{key}`; did you mean `{meant}`?"),
            _ => format!("there is no `{key}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::trial::facts::RunFacts;
    use crate::model::trial::observation;

    const NULL_CALLS: &str = r#"{"step": {"calls": null}}"#;

    fn holds(stdout: &str, claim: &str) -> Result<bool, String> {
        let observation = observation::find(stdout.as_bytes()).unwrap();
        Facts::new(&Captured::printing(stdout, 0), observation.as_ref()).holds(claim)
    }

    #[test]
    fn a_typo_is_an_error_and_never_null() {
        assert_eq!(holds(NULL_CALLS, "step.calls == null"), Ok(true));
        assert_eq!(
            holds(NULL_CALLS, "step.cals == null").unwrap_err(),
            "there is no `cals`; did you mean `calls`?"
        );
        assert!(holds(NULL_CALLS, "step['cals'] == null").is_err());
        assert!(holds(NULL_CALLS, "setp.calls == null").is_err());
    }

    #[test]
    fn a_pattern_is_compiled_once_for_a_whole_loop() {
        let stdout = serde_json::json!({"lines": vec!["TypeError: no"; 20_000]}).to_string();
        let claim = r"lines.all(line, line.matches('^\\w+: ') && !matches(line, 'yes'))";
        assert_eq!(holds(&stdout, claim), Ok(true));
    }

    #[test]
    fn a_short_pattern_that_stands_for_a_huge_one_is_stopped() {
        let error = holds("{}", r"'a'.matches('(\\w{100}){100}') || true").unwrap_err();
        assert!(error.starts_with("it reads over"), "{error}");
    }

    #[test]
    fn a_wide_pattern_on_a_long_text_is_stopped() {
        let error = holds(&"ab".repeat(1 << 20), "run.stdout.matches('a[ab]{900}c')").unwrap_err();
        assert!(error.starts_with("it reads over"), "{error}");
    }

    #[test]
    fn a_bad_pattern_is_an_error() {
        assert!(
            holds("{}", "'a'.matches('(')")
                .unwrap_err()
                .contains("not a valid regex")
        );
    }

    #[test]
    fn pythons_none_is_pointed_to_null() {
        let error = holds(NULL_CALLS, "step.calls == None").unwrap_err();
        assert!(error.contains("`null`"));
    }

    #[test]
    fn a_claim_must_give_true_or_false() {
        let error = holds(NULL_CALLS, "step").unwrap_err();
        assert!(error.contains("not true or false"));
    }

    #[test]
    fn pythons_numbers_compare_as_numbers() {
        let stdout = r#"{"nan": NaN, "inf": Infinity, "big": 9007199254740993, "s": "$int:1",
            "a": 1000000000000000000000000000001, "b": 1000000000000000000000000000000}"#;
        for claim in [
            "nan != nan",
            "inf > 1e308",
            "big == 9007199254740993",
            "big != 9007199254740992",
            "a > b",
            "a != b",
            "b > 0",
            "s == '$int:1'",
        ] {
            assert_eq!(holds(stdout, claim), Ok(true), "{claim}");
        }
    }

    #[test]
    fn facts_are_under_run() {
        let mut run = Captured::printing("", 139);
        run.facts = Some(RunFacts {
            signal: Some("SIGSEGV".into()),
            cpu_seconds: 1.5,
            ..RunFacts::default()
        });
        let claim = "run.signal == 'SIGSEGV' && run.exception == null && run.cpu_seconds > 1 \
                     && run.warnings == [] && run.peak_memory < 1e6";
        assert_eq!(Facts::new(&run, None).holds(claim), Ok(true));
    }
}
