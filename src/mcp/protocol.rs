//! The protocol's side of the server. It hands each call to the thread that runs operations.

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::mcp::tools;
use crate::model::failure::Failure;
use crate::model::hint::Reader;
use crate::model::intake::authored::prompt::GOOD_PROBE;

pub struct Call {
    pub tool: String,
    pub arguments: Value,
    pub cancelled: CancellationToken,
    pub replies: UnboundedSender<Reply>,
}

pub enum Reply {
    Progress(String),
    Done(Result<Value, Failure>),
}

pub struct Handler {
    pub calls: UnboundedSender<Call>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("probe", env!("CARGO_PKG_VERSION")))
            .with_instructions([include_str!("instructions.md"), GOOD_PROBE].concat())
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(tools::all()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if !tools::all().iter().any(|tool| tool.name == request.name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool called {}", request.name),
                None,
            ));
        }
        let (replies, mut heard) = unbounded_channel();
        let _ = self.calls.send(Call {
            tool: request.name.into_owned(),
            arguments: Value::Object(request.arguments.unwrap_or_default()),
            cancelled: context.ct.clone(),
            replies,
        });
        let mut steps = 0.0;
        while let Some(reply) = heard.recv().await {
            match (reply, context.meta.get_progress_token()) {
                (Reply::Progress(message), Some(token)) => {
                    steps += 1.0;
                    let progress =
                        ProgressNotificationParam::new(token, steps).with_message(message);
                    let _ = context.peer.notify_progress(progress).await;
                }
                (Reply::Progress(_), None) => {}
                (Reply::Done(Ok(result)), _) => {
                    return Ok(CallToolResult::structured(result).into());
                }
                (Reply::Done(Err(failure)), _) => {
                    return Ok(CallToolResult::structured_error(
                        json!({"error": failure.message, "hint": failure.hint_for(Reader::Agent)}),
                    )
                    .into());
                }
            }
        }
        Err(ErrorData::internal_error("the call was cancelled", None))
    }
}
