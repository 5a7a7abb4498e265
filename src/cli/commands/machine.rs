//! `probe doctor` and `probe gc`.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::{App, Exit, args};
use crate::lab::doctor::Health;
use crate::lab::gc::{Policy, Thing};
use crate::model::units::show_size;
use crate::report::{matrix, words};

pub async fn doctor(app: &App) -> Result<Exit> {
    let checks = app.lab()?.doctor().await;
    let described = checks.iter().map(|check| match &check.health {
        Health::Good(detail) => (check.name, "ok", detail.as_str(), None),
        Health::Weak(failure) => (
            check.name,
            "warning",
            failure.message.as_str(),
            Some(&failure.hint),
        ),
        Health::Broken(failure) => (
            check.name,
            "failed",
            failure.message.as_str(),
            Some(&failure.hint),
        ),
        Health::Unchecked => (
            check.name,
            "unchecked",
            "it needs a check above to pass",
            None,
        ),
    });
    if app.output.json {
        let checks = described.map(|(name, status, detail, remedy)| json!({"name": name, "status": status, "detail": detail, "remedy": remedy}));
        app.output
            .object([], json!({"checks": Value::from_iter(checks)}), &[])?;
    } else {
        let rows = described.flat_map(|(name, status, detail, remedy)| {
            let remedy = remedy.map(|it| vec![String::new(), "remedy".into(), it.clone()]);
            [vec![name.into(), status.into(), detail.into()]]
                .into_iter()
                .chain(remedy)
        });
        app.output.text(&matrix::table(&Vec::from_iter(rows)))?;
    }
    Ok(Exit::Outside.when(
        checks
            .iter()
            .any(|check| matches!(check.health, Health::Broken(_))),
    ))
}

pub async fn gc(app: &App, args: args::Gc) -> Result<Exit> {
    let policy = Policy {
        dry_run: args.dry_run,
        older_than: args.older_than.map(Duration::from_secs),
        max_size: args.max_size,
    };
    let collected = app.lab()?.gc(policy).await?;
    let bytes: u64 = collected.freed.iter().map(|item| item.bytes).sum();
    let tags = collected.freed.iter().filter_map(|item| {
        if let Thing::Image(tag) = &item.thing {
            Some(tag)
        } else {
            None
        }
    });
    let images: Vec<_> = tags.collect();
    let files = collected.freed.len() - images.len();
    if app.output.json {
        let fields = json!({"dry_run": args.dry_run, "images": images, "files": files, "freed_bytes": bytes, "kept_bytes": collected.kept_bytes});
        return app.output.object([], fields, &[]).map(|()| Exit::Done);
    }
    let mut text: String = images
        .iter()
        .filter(|_| args.dry_run)
        .map(|tag| format!("{tag}\n"))
        .collect();
    text += &format!(
        "{} {} and {}, about {}; {} kept\n",
        if args.dry_run { "would free" } else { "freed" },
        words::count(images.len(), "image"),
        words::count(files, "cache file"),
        show_size(bytes),
        show_size(collected.kept_bytes),
    );
    app.output.text(&text).map(|()| Exit::Done)
}
