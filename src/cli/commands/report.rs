//! `probe report`.

use std::path::Path;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::args::Format;
use crate::host::files;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::failure::{Failure, usage};
use crate::model::limits::SCRIPT_BYTES;
use crate::ops::records::report::{Audience, ReportRequest, ReportResult};
use crate::report::comment::body::comment;
use crate::report::exit::Exit;
use crate::report::formats::csv;
use crate::report::formats::html;
use crate::report::formats::junit;
use crate::report::formats::markdown;
use crate::report::json;
use crate::report::load::Load;
use crate::report::post::{self, Post};
use crate::report::terminal::matrix;
use crate::report::terminal::trial;

fn request(args: &args::Report) -> Result<ReportRequest> {
    let package = match args.subject.as_deref() {
        None => None,
        Some(path)
            if Path::new(path).is_file() || path.ends_with(".json") || path.contains('/') =>
        {
            return Ok(ReportRequest::Record(path.into()));
        }
        Some(name) => Some(
            args::package(name)
                .map_err(|why| usage("that is neither a package nor a record", why))?,
        ),
    };
    Ok(ReportRequest::Stored {
        package,
        probes: args.probe.clone(),
    })
}

fn render_each(
    all: &[Conclusion],
    render: impl Fn(&Conclusion) -> Result<String>,
) -> Result<String> {
    Ok(all
        .iter()
        .map(render)
        .collect::<Result<Vec<_>>>()?
        .join("\n"))
}

pub fn report(app: &App, args: &args::Report) -> Result<Exit> {
    let store = app.open_store();
    let audience = match args.format {
        Format::Text | Format::Json => Audience::User,
        _ => Audience::Public,
    };
    let result = crate::ops::records::report::gather(&store, &request(args)?, audience)?;
    let all = &result.conclusions;
    let load: Load = &|summary| result.record(summary);
    match (args.format, app.output.json) {
        (Format::Json, _) | (Format::Text, true) => {
            app.output
                .object(&json::report(all), &|summary| result.json(summary))?;
        }
        (Format::Text, false) => match &result.single {
            Some(document) => app
                .output
                .text(&trial::render(&document.record, args.subject.as_deref()))?,
            None => app.output.text(&render_each(all, |conclusion| {
                matrix::of_conclusion(conclusion, load)
            })?)?,
        },
        (Format::Post, false) | (Format::PostJson, _) => return posts(app, args, &result),
        (_, true) => {
            return Err(usage(
                "--json and that --format ask for different output",
                "leave one out",
            ));
        }
        (Format::Markdown, _) => app.output.document(&render_each(all, |conclusion| {
            Ok(markdown::render(conclusion))
        })?)?,
        (Format::Comment, _) => {
            let mut comments = Vec::new();
            for conclusion in all {
                comments.push(comment(conclusion, load)?);
            }
            app.output.document(&comments.join("\n---\n\n"))?;
        }
        (Format::Html, _) => app.output.document(&html::render(all, load)?)?,
        (Format::Csv, _) => app.output.document(&csv::render(all)?)?,
        (Format::Junit, _) => app.output.document(&junit::render(all)?)?,
    }
    Ok(Exit::Done)
}

fn posts(app: &App, args: &args::Report, result: &ReportResult) -> Result<Exit> {
    let load: Load = &|summary| result.record(summary);
    let mut claimless = Vec::new();
    let read_notes = |path| files::read_text(path, SCRIPT_BYTES, "notes file");
    let options = post::Options {
        brief: args.brief,
        notes: args.notes.as_deref().map(read_notes).transpose()?,
    };
    let (mut texts, mut failures) = (Vec::new(), Vec::new());
    for conclusion in &result.conclusions {
        let post = match Post::of(conclusion, load, &|summary| result.was_run_here(summary)) {
            Ok(Some(post)) => post,
            Ok(None) => {
                claimless.push(conclusion.subject.probe.as_str());
                continue;
            }
            Err(error) => {
                failures.push(Failure::of(&error));
                continue;
            }
        };
        let body = post.body(&options);
        let (name, length) = (&post.record.probe.name, body.chars().count());
        if length > post::AIM {
            app.output.warn(&format!(
                "the post for {name} has {length} characters, over the aim of 10,000; \
                 --brief shortens it"
            ));
        }
        texts.push(match args.format {
            Format::Post => body,
            _ => format!("{}\n", post::json::render(&post, &options)),
        });
    }
    if !claimless.is_empty() {
        let message = format!(
            "{} claims no bug, so its records only observe and there is nothing to post",
            claimless.join(", ")
        );
        if claimless.len() == result.conclusions.len() {
            return Err(usage(
                message,
                "add a claim with --bug or --fails-with, or in the header, and run it again",
            ));
        }
        app.output.note(&message);
    }
    let between = if args.format == Format::Post {
        "\n---\n\n"
    } else {
        ""
    };
    app.output.document(&texts.join(between))?;
    Ok(app.output.errors(&failures))
}
