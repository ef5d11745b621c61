//! The checker as a tool of the Model Context Protocol, on standard input and output.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock};
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServiceExt, schemars, tool, tool_handler, tool_router};

use crate::check::{Answer, Cancellation, Verdict};
use crate::suite::Mode;
use crate::support::download;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Request {
    /// The path of the .tla file.
    pub file: PathBuf,
    /// Decide every step, instead of stopping at the first that fails.
    #[serde(default)]
    pub keep_verifying: bool,
    /// Only parse and resolve names, which is faster.
    #[serde(default)]
    pub sany_only: bool,
    /// More folders to look for imported modules in. Only for a module that is no benchmark task.
    #[serde(default)]
    pub include: Vec<PathBuf>,
    /// The id of the benchmark task that the file answers, if its name does not say.
    pub task: Option<String>,
    /// That task's mode: proof-completion, proof-from-scratch or proof-from-scratch-module.
    #[schemars(with = "Option<String>")]
    pub mode: Option<Mode>,
}

type Check = dyn Fn(Request, Arc<Cancellation>) -> Result<Answer> + Send + Sync;

#[derive(Clone)]
struct Server(Arc<Check>);

#[tool_router]
impl Server {
    #[tool(
        description = "Checks the TLA+ proofs in a file with SANY and tlapm, and audits what tlapm proves. Ends in PASS \
                          or FAIL, with the line and the obligation of a step that fails. It remembers the steps that it has \
                          decided, so call it after every edit."
    )]
    async fn check(
        &self,
        Parameters(request): Parameters<Request>,
        context: RequestContext<RoleServer>,
    ) -> CallToolResult {
        let (check, cancellation) = (self.0.clone(), Arc::new(Cancellation::default()));
        let own = cancellation.clone();
        let checked = context.ct.run_until_cancelled(tokio::task::spawn_blocking(move || check(request, own))).await;
        cancellation.cancel();
        // A proof that fails is an answer. An error is a check that could not be made.
        match checked {
            Some(Ok(Ok(answer))) if answer.report().is_none_or(|report| report.verdict != Verdict::Error) => {
                CallToolResult::success(vec![ContentBlock::text(answer.render())])
            }
            Some(Ok(Ok(answer))) => CallToolResult::error(vec![ContentBlock::text(answer.render())]),
            Some(Ok(Err(error))) => CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]),
            Some(Err(_)) | None => CallToolResult::error(vec![ContentBlock::text("the check was interrupted")]),
        }
    }
}

#[tool_handler(name = "tlaps-bench")]
impl rmcp::ServerHandler for Server {}

/// Until the client closes the input.
pub(crate) fn serve(
    check: impl Fn(Request, Arc<Cancellation>) -> Result<Answer> + Send + Sync + 'static,
) -> Result<()> {
    download::block_on(async {
        Server(Arc::new(check)).serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}
