//! An example that the user or a language model wrote for somebody else's report.

use serde_json::{Value, json};

use crate::model::evidence::author::Author;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::workload::Form;

#[derive(Debug, PartialEq)]
pub struct Example {
    pub author: Author,
    /// With its form told, and its files attached.
    pub file: ProbeFile,
}

impl Example {
    /// The keys of its header that say how it is started and what surrounds it.
    pub fn settings(&self) -> Vec<(&'static str, Value)> {
        let ProbeFile {
            workload,
            sandbox,
            system,
            ..
        } = &self.file;
        let start = match workload.form {
            Form::Command => ("command", json!(workload.command)),
            form => ("form", json!(form)),
        };
        let mut settings = vec![
            ("provenance", json!("own")),
            start,
            ("system", json!(system)),
            ("services", json!(workload.services)),
            ("model", json!(workload.model)),
            ("http", json!(workload.http)),
            ("sandbox.timeout", json!(sandbox.timeout)),
            ("sandbox.memory", json!(sandbox.memory)),
            ("sandbox.cpus", json!(sandbox.cpus)),
            ("sandbox.pids", json!(sandbox.pids)),
            ("sandbox.tmp", json!(sandbox.tmp)),
            ("sandbox.warnings", json!(sandbox.warnings)),
        ];
        settings.retain(|(_, value)| !value.is_null() && *value != json!([]));
        settings
    }
}
