//! Reads an issue and its comments from GitHub's API.

use anyhow::Result;
use reqwest::header;
use serde_json::Value;
use url::Url;

use crate::host::http::{Http, body, shown};
use crate::host::system::variable;
use crate::model::failure::{Failure, outside, usage};
use crate::model::intake::sources::issue_json::thread_of;
use crate::model::intake::sources::thread::Thread;
use crate::model::limits::REPORT_BYTES;

const PUBLIC_SERVER: &str = "https://github.com";
const PUBLIC_API: &str = "https://api.github.com";
const COMMENTS_PER_PAGE: u64 = 100;
const MOST_PAGES: u64 = 10;
const HINT: &str = "check the address; for a private repository or a rate limit, set GITHUB_TOKEN";

#[derive(Debug)]
pub struct IssueAddress {
    /// With no login, query or fragment.
    pub page: Url,
    pub repository: String,
    pub number: u64,
    api_path: String,
}

impl IssueAddress {
    pub fn parse(text: &str) -> Result<Self> {
        let not_an_issue = || {
            usage(
                "that address is not one of an issue",
                "give one like https://github.com/OWNER/REPO/issues/12, or save the report to a file",
            )
        };
        let url: Url = text.parse().map_err(|_| not_an_issue())?;
        let segments = Vec::from_iter(url.path().split('/').filter(|part| !part.is_empty()));
        let [owner, repository, kind @ ("issues" | "pull"), number] = segments[..] else {
            return Err(not_an_issue());
        };
        let number: u64 = number.parse().map_err(|_| not_an_issue())?;
        let server = shown(&url).replace("://www.github.com", "://github.com");
        Ok(Self {
            page: format!("{server}/{owner}/{repository}/{kind}/{number}")
                .parse()
                .map_err(|_| not_an_issue())?,
            repository: repository.to_owned(),
            number,
            api_path: format!("repos/{owner}/{repository}/issues/{number}"),
        })
    }

    /// The API's address, and whether the user's token is meant for it.
    fn api(&self) -> (String, bool) {
        let own_server = variable("GITHUB_SERVER_URL").unwrap_or(PUBLIC_SERVER.into());
        let server = shown(&self.page);
        let is_own = own_server.trim_end_matches('/') == server;
        let root = match variable("GITHUB_API_URL").filter(|_| is_own) {
            Some(root) => root,
            None if server == PUBLIC_SERVER => PUBLIC_API.into(),
            None => format!("{server}/api/v3"),
        };
        (
            format!("{}/{}", root.trim_end_matches('/'), self.api_path),
            is_own,
        )
    }

    /// `rest` follows the issue's own address in the API.
    async fn get(&self, http: &Http, rest: &str) -> Result<Value> {
        let (address, may_have_token) = self.api();
        let url: Url = (address + rest)
            .parse()
            .map_err(|_| usage("GITHUB_API_URL is not a URL", "correct it, or unset it"))?;
        let mut headers = vec![(header::ACCEPT, "application/vnd.github+json".to_owned())];
        if may_have_token && let Some(token) = variable("GITHUB_TOKEN").or(variable("GH_TOKEN")) {
            headers.push((header::AUTHORIZATION, format!("Bearer {token}")));
        }
        let read = |response| body(response, 4 * REPORT_BYTES);
        let found = http.get(&url, "the issue", &headers, read).await;
        let found = found.map_err(|error| outside(Failure::of(&error).message, HINT))?;
        let bytes = found.ok_or_else(|| usage(format!("{} was not found", self.page), HINT))?;
        serde_json::from_slice(&bytes).map_err(|_| {
            outside(
                format!("{} did not answer with an issue", shown(&url)),
                HINT,
            )
        })
    }

    pub async fn fetch(&self, http: &Http) -> Result<Thread> {
        let mut values = vec![self.get(http, "").await?];
        let pages = values[0]["comments"]
            .as_u64()
            .unwrap_or(0)
            .div_ceil(COMMENTS_PER_PAGE);
        for page in 1..=pages.min(MOST_PAGES) {
            values.push(
                self.get(
                    http,
                    &format!("/comments?per_page={COMMENTS_PER_PAGE}&page={page}"),
                )
                .await?,
            );
        }
        let not_an_issue = |_| {
            outside(
                format!("{} did not answer with an issue", shown(&self.page)),
                HINT,
            )
        };
        Ok(Thread {
            address: Some(self.page.to_string()),
            ..thread_of(&values).map_err(not_an_issue)?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_login_and_fragment() {
        let address =
            IssueAddress::parse("https://a:b@www.github.com/o/r/issues/12/#issuecomment-3")
                .unwrap();
        assert_eq!(address.page.as_str(), "https://github.com/o/r/issues/12");
    }

    #[test]
    fn the_list_of_issues_is_no_issue() {
        assert!(IssueAddress::parse("https://github.com/o/r/issues").is_err());
    }
}
