//! The keys that a header may have, and what to say of any other.

use anyhow::Result;
use toml::Table;

use crate::model::probe::header_table::Header;
use crate::model::suggest;

const TOP_KEYS: [&str; 3] = ["dependencies", "requires-python", "tool"];
pub const PROBE_KEYS: [&str; 37] = [
    "system",
    "services",
    "model",
    "http",
    "downloads",
    "form",
    "command",
    "files",
    "package",
    "title",
    "summary",
    "source-url",
    "python",
    "control",
    "bug",
    "fails-with",
    "warns",
    "prints",
    "should-print",
    "right-output",
    "hangs",
    "exhausts-memory",
    "dies-of",
    "workaround",
    "expected",
    "actual",
    "cause",
    "caveats",
    "trigger",
    "question",
    "topics",
    "next-verification",
    "provenance",
    "scope",
    "opt-in",
    "env",
    "sandbox",
];
pub const SANDBOX_KEYS: [&str; 6] = ["timeout", "memory", "cpus", "pids", "tmp", "warnings"];

impl Header<'_> {
    /// The top-level table and `[tool.probe]`.
    pub fn tables(&self) -> Result<(Table, Table)> {
        let toml = &self.block.toml;
        let top: Table = toml.parse().map_err(|error| self.invalid_toml(&error))?;
        self.only(&top, &TOP_KEYS)?;
        let tools: Table = self.get(&top, "tool")?.unwrap_or_default();
        for tool in tools.keys() {
            if tool != "probe" && suggest::nearest(tool, ["probe"]).is_some() {
                let what = format!("unknown table [tool.{tool}]");
                return Err(self.mistake(tool, what, "did you mean [tool.probe]?"));
            }
        }
        let table = self.get(&tools, "probe")?.unwrap_or_default();
        self.only(&table, &PROBE_KEYS)?;
        Ok((top, table))
    }

    pub fn only(&self, table: &Table, known: &[&str]) -> Result<()> {
        let Some(key) = table.keys().find(|key| !known.contains(&key.as_str())) else {
            return Ok(());
        };
        let hint = match key.as_str() {
            key if TOP_KEYS.contains(&key) => "move it above [tool.probe]".into(),
            key if PROBE_KEYS.contains(&key) => {
                "move it directly below a line `# [tool.probe]`".into()
            }
            key if SANDBOX_KEYS.contains(&key) => {
                "move it below a line `# [tool.probe.sandbox]`".into()
            }
            key => suggest::among(key, known),
        };
        Err(self.mistake(key, format!("unknown key `{key}`"), hint))
    }
}
