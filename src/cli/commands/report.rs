//! `probe report`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::cli::args::Format;
use crate::cli::commands::verify::read_intact;
use crate::cli::{App, Exit, args};
use crate::host::store::Store;
use crate::host::{files, store};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::failure::{Failure, usage};
use crate::model::limits::SCRIPT_BYTES;
use crate::model::probe::script;
use crate::model::trial::document::Document;
use crate::report::post::Post;
use crate::report::{Load, csv, html, junit, markdown, matrix, post, post_json, trial};

/// The evidence in the store, with its damaged files named.
pub fn stored(app: &App, wanted: impl Fn(&Summary) -> bool) -> Vec<Evidence> {
    let scan = Store {
        root: app.settings.store.clone(),
    }
    .scan();
    scan.skipped
        .iter()
        .for_each(|failure| app.output.skipped(failure));
    Evidence::gather(scan.summaries.into_iter().filter(wanted).collect())
}

pub fn report(app: &App, args: &args::Report) -> Result<Exit> {
    let file = args
        .subject
        .as_deref()
        .filter(|it| Path::new(it).is_file() || it.ends_with(".json") || it.contains('/'));
    let single = file.map(|path| read_intact(Path::new(path))).transpose()?;
    let all = match (&single, file) {
        (Some(document), Some(path)) => {
            Evidence::gather(vec![Summary::of(&document.record, path.into())])
        }
        _ => {
            let package = args
                .subject
                .as_deref()
                .map(args::package)
                .transpose()
                .map_err(|why| usage("that is neither a package nor a record", why))?;
            stored(app, |it| it.is_of(package.as_deref(), &args.probe))
        }
    };
    if all.is_empty() {
        let message = format!("{} holds no such evidence", app.settings.store.display());
        return Err(usage(
            message,
            "`probe list` shows what there is; `probe run` makes more, and --store names another folder",
        ));
    }
    let document = |summary: &Summary| -> Result<Document> {
        single
            .clone()
            .map_or_else(|| store::read(&summary.path), Ok)
    };
    let load: Load = &|summary| Ok(document(summary)?.record);
    let each =
        |render: fn(&Evidence) -> String| all.iter().map(render).collect::<Vec<_>>().join("\n");
    match (args.format, app.output.json) {
        (Format::Json, _) | (Format::Text, true) => {
            let records = all
                .iter()
                .flat_map(Evidence::cells)
                .map(|cell| Ok(document(&cell.summary)?.json));
            app.output.object(
                records,
                json!({"findings": Vec::from_iter(all.iter().flat_map(Evidence::findings))}),
                &[],
            )?;
        }
        (Format::Text, false) => app.output.text(&single.as_ref().map_or_else(
            || each(matrix::of_evidence),
            |it| trial::render(&it.record, file),
        ))?,
        (Format::Post, false) => return posts(app, args, &all, load),
        (Format::PostJson, _) => return posts(app, args, &all, load),
        (_, true) => {
            return Err(usage(
                "--json and that --format ask for different output",
                "leave one out",
            ));
        }
        (Format::Markdown, _) => app.output.document(&each(markdown::render))?,
        (Format::Html, _) => app.output.document(&html::render(&all, load)?)?,
        (Format::Csv, _) => app.output.document(&csv::render(&all)?)?,
        (Format::Junit, _) => app.output.document(&junit::render(&all))?,
    }
    Ok(Exit::Done)
}

fn posts(app: &App, args: &args::Report, all: &[Evidence], load: Load) -> Result<Exit> {
    let read_notes = |path: &Path| {
        script::decode(&files::read(path, SCRIPT_BYTES, "notes file")?)
            .map_err(|why| usage(format!("{}: {why}", path.display()), "save it as UTF-8"))
    };
    let options = post::Options {
        brief: args.brief,
        notes: args.notes.as_deref().map(read_notes).transpose()?,
    };
    let (mut texts, mut failures) = (Vec::new(), Vec::new());
    for evidence in all {
        match Post::of(evidence, load) {
            Err(error) => failures.push(Failure::of(&error)),
            Ok(post) => {
                let body = post.body(&options);
                if body.chars().count() > post::AIM {
                    let (name, length) = (&post.record.probe.name, body.chars().count());
                    app.output.warn(&format!(
                        "the post for {name} has {length} characters, over the aim of 10,000; --brief shortens it"
                    ));
                }
                texts.push(if args.format == Format::Post {
                    body
                } else {
                    format!("{}\n", post_json::render(&post, &options))
                });
            }
        }
    }
    app.output
        .document(&texts.join(if args.format == Format::Post {
            "\n---\n\n"
        } else {
            ""
        }))?;
    Ok(app.output.errors(&failures))
}
