//! An issue and its comments, in the JSON of `gh issue view`, of GitHub's API or of a workflow's event.

use anyhow::Result;
use serde_json::Value;

use crate::model::failure::usage;
use crate::model::intake::sources::thread::{Post, Thread};

/// Pages come as lists, or as a list of lists.
fn add_objects<'a>(value: &'a Value, objects: &mut Vec<&'a Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_objects(item, objects)),
        Value::Object(_) if value["issue"].is_object() => {
            add_objects(&value["issue"], objects);
            add_objects(&value["comment"], objects);
        }
        Value::Object(_) => {
            objects.push(value);
            add_objects(&value["comments"], objects);
        }
        _ => {}
    }
}

/// `gh` and the API have different names for one thing.
fn either<'a>(object: &'a Value, keys: [&str; 2]) -> &'a Value {
    object.get(keys[0]).unwrap_or(&object[keys[1]])
}

fn post_of(object: &Value) -> Post {
    let author = either(object, ["author", "user"])["login"].as_str();
    Post {
        author: author.map(String::from),
        text: object["body"].as_str().unwrap_or_default().into(),
    }
}

/// A bot's comment may be an earlier answer of ours, with its own script and output.
fn is_by_a_person(comment: &Value) -> bool {
    let author = either(comment, ["author", "user"]);
    let login = author["login"].as_str().unwrap_or_default();
    let is_a_bot = author["type"] == "Bot" || login.ends_with("[bot]") || login == "github-actions";
    !is_a_bot && comment["isMinimized"] != true
}

/// `values` are the issue, and then any pages of its comments.
pub fn thread_of(values: &[Value]) -> Result<Thread> {
    let mut objects = Vec::new();
    values
        .iter()
        .for_each(|value| add_objects(value, &mut objects));
    let issues = objects.iter().filter(|object| object["title"].is_string());
    if let count @ 2.. = issues.count() {
        return Err(usage(
            format!("the JSON holds {count} issues"),
            "give one, as `gh issue view NUMBER --json title,body,author,comments,createdAt,url` prints it",
        ));
    }
    let Some((issue, comments)) = objects
        .split_first()
        .filter(|(issue, _)| issue.get("body").is_some())
    else {
        return Err(usage(
            "the JSON is neither an issue nor a notebook",
            "give what `gh issue view NUMBER --json title,body,author,comments,createdAt,url` prints",
        ));
    };
    let mut posts = vec![post_of(issue)];
    if let Some(title) = issue["title"].as_str() {
        posts[0].text.insert_str(0, &format!("# {title}\n\n"));
    }
    let by_people = comments.iter().filter(|comment| is_by_a_person(comment));
    posts.extend(by_people.map(|comment| post_of(comment)));
    let date = either(issue, ["createdAt", "created_at"]).as_str();
    Ok(Thread {
        posts,
        date: date.and_then(|date| date.parse().ok()),
        address: either(issue, ["html_url", "url"])
            .as_str()
            .map(String::from),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(json: &str) -> Vec<String> {
        let posts = Thread::read(json).unwrap().posts;
        Vec::from_iter(posts.into_iter().map(|post| post.text))
    }

    #[test]
    fn comments_are_found_however_they_are_paged() {
        for json in [
            r#"{"title": "t", "body": "b", "comments": [{"body": "1"}, {"body": "2"}]}"#,
            r#"{"title": "t", "body": "b", "comments": 2} [{"body": "1"}] [{"body": "2"}]"#,
            r#"{"title": "t", "body": "b"} [[{"body": "1"}], [{"body": "2"}]]"#,
            r#"{"issue": {"title": "t", "body": "b"}, "comment": {"body": "1"}} [{"body": "2"}]"#,
        ] {
            assert_eq!(texts(json), ["# t\n\nb", "1", "2"], "{json}");
        }
    }

    #[test]
    fn bots_and_hidden_comments_are_passed_over() {
        let json = r#"{"title": "t", "body": null, "comments": [
            {"body": "1", "user": {"login": "a[bot]"}}, {"body": "2", "isMinimized": true}]}"#;
        assert_eq!(texts(json), ["# t\n\n"]);
    }

    #[test]
    fn a_list_of_issues_is_refused_by_its_count() {
        let json = r#"[{"title": "a", "body": ""}, {"title": "b", "body": ""}]"#;
        assert!(
            Thread::read(json)
                .unwrap_err()
                .to_string()
                .contains("2 issues")
        );
    }
}
