//! One way to try a report: some of its code, and the symptom by which the bug would be known.

use std::collections::BTreeMap;

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::intake::errors::ReportedError;
use crate::model::intake::outputs::Outputs;
use crate::model::probe::workload::Form;

#[derive(Clone, Debug, PartialEq)]
pub enum ReportedSymptom {
    /// An exception or a warning.
    Error(ReportedError),
    Output(Outputs),
    /// The last output that a transcript shows.
    Ending {
        is_called_wrong: bool,
    },
    /// A test, or an `assert` in a script, fails.
    Assertion {
        is_said_to_fail: bool,
    },
    Segfault,
    Hang,
    /// The report does not say what goes wrong.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub form: Form,
    /// Without a header, and without the imports that it lacks.
    pub code: String,
    pub files: BTreeMap<String, String>,
    pub symptom: ReportedSymptom,
    /// What the report expects to be printed.
    pub right_output: Option<String>,
    /// Why seeing the symptom would not be enough.
    pub doubt: Option<Doubt>,
    pub assumed: Vec<Assumption>,
}

impl ReportedSymptom {
    /// Output that the report does not call wrong may be what it wishes for, or what once was.
    /// It is then the bug only if the reporter's own release prints it.
    pub fn is_surely_a_fault(&self) -> bool {
        match self {
            Self::Output(outputs) => outputs.is_called_wrong,
            Self::Ending { is_called_wrong } => *is_called_wrong,
            Self::Error(error) => !error.may_be_wanted,
            Self::Unknown => false,
            Self::Assertion { is_said_to_fail } => *is_said_to_fail,
            Self::Segfault | Self::Hang => true,
        }
    }
}

impl Attempt {
    pub fn new(form: Form, code: String) -> Self {
        Self {
            form,
            code,
            files: BTreeMap::new(),
            symptom: ReportedSymptom::Unknown,
            right_output: None,
            doubt: None,
            assumed: Vec::new(),
        }
    }

    pub fn looking_for(&self, symptom: ReportedSymptom) -> Self {
        Self {
            symptom,
            ..self.clone()
        }
    }

    pub fn assuming(mut self, assumption: Assumption) -> Self {
        self.assumed.push(assumption);
        self
    }

    /// With other code, if there is any.
    pub fn rewritten(&self, code: Option<String>, how: Assumption) -> Option<Self> {
        let changed = Self {
            code: code?,
            ..self.clone()
        };
        Some(changed.assuming(how))
    }
}
