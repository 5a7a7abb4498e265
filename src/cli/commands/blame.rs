//! `probe blame`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use crate::cli::commands::judge;
use crate::cli::commands::verify::read_intact;
use crate::cli::flags::OriginFlags;
use crate::cli::{App, Exit, args};
use crate::lab::blame::Blamed;
use crate::model::failure::usage;
use crate::model::trial::experiment::AsOf;
use crate::model::trial::resources::Limits;
use crate::report::trial::labelled;
use crate::report::words;

pub async fn blame(app: &App, args: args::Blame) -> Result<Exit> {
    let is_record = |text: &str| Path::new(text).is_file() || text.ends_with(".json");
    let records = match (&args.subject[..], &args.from, &args.to) {
        ([old, new], None, None) => Some([old, new]),
        ([] | [_], Some(old), Some(new)) if is_record(old) && is_record(new) => Some([old, new]),
        _ => None,
    };
    let blamed = match (records, &args.subject[..]) {
        (Some([old, new]), _) => {
            let (old, new) = (
                read_intact(Path::new(old))?.record,
                read_intact(Path::new(new))?.record,
            );
            app.lab()?
                .blame_records(
                    [&old, &new],
                    &Limits::default().with(&args.trial.limits.overrides()?),
                )
                .await?
        }
        (None, [target]) if args.trial.as_of.is_none() => {
            let target = target
                .parse()
                .map_err(|why| usage(format!("`{target}` is not a target"), why))?;
            let moment = |text: &String| {
                text.parse::<AsOf>()
                    .map_err(|why| usage(why, "give two dates, or two records"))
            };
            let from = args.from.as_ref().map(moment).transpose()?;
            let to = args
                .to
                .as_ref()
                .filter(|it| *it != "today")
                .map(moment)
                .transpose()?;
            app.lab()?
                .blame(
                    &app.wish(Some(target), &args.trial, &OriginFlags::default())?,
                    from,
                    to,
                )
                .await?
        }
        _ => {
            return Err(usage(
                "blame takes one release, or two records",
                "write `probe blame name@1.2.0`, with any dates in --from and --to",
            ));
        }
    };
    let Blamed {
        batch,
        blame,
        inconclusive,
    } = &blamed;
    let proved = inconclusive.is_none();
    let fields = json!({
        "culprits": blame.culprits,
        "constraints": if proved { &blame.constraints[..] } else { &[] },
        "before": blame.before,
        "after": blame.after,
        "inconclusive": inconclusive,
    });
    app.output
        .trials(&batch.done, &[], fields, || Ok(describe(&blamed)))?;
    Ok(judge(
        app,
        args.trial.expect,
        [batch.done[1].summary.outcome],
        Exit::Inconclusive.when(!proved),
    ))
}

fn describe(
    Blamed {
        batch,
        blame,
        inconclusive,
    }: &Blamed,
) -> String {
    let subject = &batch.done[0].summary;
    let mut text = format!(
        "{} {}, {} on Python {}\n",
        subject.package, subject.version, subject.probe, subject.python
    );
    text += &labelled(
        "before",
        [format!("{}, with the old dependencies", blame.before)],
    );
    text += &labelled("after", [format!("{}, with the new", blame.after)]);
    text += &labelled(
        if blame.culprits.len() > 1 {
            "culprits"
        } else {
            "culprit"
        },
        words::culprits(blame),
    );
    text += &labelled("trials", [batch.done.len().to_string()]);
    text + &match inconclusive {
        Some(why) => labelled("no answer", [why]),
        None => labelled(
            "constraint",
            [format!(
                "{}: a run with it was {} again",
                blame.constraints.join(" "),
                blame.before
            )],
        ),
    }
}
