//! The folder that holds a backlog's answers, comments and page.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::host::files;
use crate::model::failure::usage;
use crate::ops::backlog::answer::Answer;

const ANSWERS: &str = "answers";

pub struct BacklogFolder {
    root: PathBuf,
}

impl BacklogFolder {
    /// Its files are written again on each run, so it has to be new or a backlog's own.
    pub fn open(root: PathBuf) -> Result<Self> {
        let is_ours = root.join(ANSWERS).is_dir();
        if !is_ours && (root.is_file() || !files::children(&root).is_empty()) {
            return Err(usage(
                format!(
                    "{} holds something else than a backlog's answers",
                    root.display()
                ),
                "name a new folder with --output",
            ));
        }
        std::fs::create_dir_all(root.join(ANSWERS))
            .with_context(|| format!("cannot make {}", root.display()))?;
        Ok(Self { root })
    }

    /// A store would take `.json` for a record.
    fn answer_path(&self, name: &str) -> PathBuf {
        self.root.join(format!("{ANSWERS}/{name}.answer"))
    }

    pub fn comments(&self) -> PathBuf {
        self.root.join("comments")
    }

    pub fn page(&self) -> PathBuf {
        self.root.join("index.html")
    }

    /// One that cannot be read is only made again.
    pub fn answer(&self, name: &str) -> Option<Answer> {
        let answer: Answer =
            serde_json::from_slice(&std::fs::read(self.answer_path(name)).ok()?).ok()?;
        (answer.name == name).then_some(answer)
    }

    pub fn save(&self, answer: &Answer) -> Result<()> {
        if let Some(comment) = answer.comment() {
            files::replace(
                &self.comments().join(format!("{}.md", answer.name)),
                comment.as_bytes(),
            )?;
        }
        files::replace(
            &self.answer_path(&answer.name),
            &serde_json::to_vec(answer)?,
        )
    }
}
