//! What an agent finds in its sandbox: tools, files, variables and its own command line.

use anyhow::Result;

use super::backend::{Kind, Launcher};
use super::check_client::{CHECK_COMMAND, GATEWAY_VARIABLE, TASK_VARIABLE, TOKEN_VARIABLE};
use super::job::Job;
use super::ready::Agent;
use super::workspace::{self, PRISTINE};
use crate::sandbox::{HOME, Mount, Sandbox, Seed, Spec};
use crate::toolchain::{COMMUNITY, STDLIB};

const TOOLS: &str = "/opt/bench/bin";
/// Agents expect a repository, and use `git diff` to see their own work.
const START: &str = "[ -e .git ] || ! command -v git >/dev/null || { git init -q --template= && git add -A && git commit -qm Task; } </dev/null >/dev/null 2>&1; exec \"$@\"";
const GIT_SETTINGS: &str = "[user]\nname = Agent\nemail = agent@localhost\n[core]\nfsync = none\ncompression = 0\n[maintenance]\nauto = false\n[gc]\nauto = 0\n";

impl Agent {
    pub(super) fn spec(&self, sandbox: &mut Sandbox, job: &Job, token: &str) -> Result<Spec> {
        let port = sandbox.open_gateway()?;
        let gateway = format!("http://127.0.0.1:{port}");
        let mut spec = self.checker.toolchain.spec(sandbox)?;
        spec.limits = job.limits;
        for folder in self.options.agent_mount.iter().filter(|_| sandbox.is_isolated()) {
            let source = folder.canonicalize()?;
            let climbs = folder.components().any(|part| part == std::path::Component::ParentDir);
            spec.mounts.push(Mount::bind(&source, if climbs { source.clone() } else { std::path::absolute(folder)? }));
        }
        let own_program = sandbox.bring_own_program(&mut spec)?;
        spec.argv = self.program.iter().flat_map(|program| program.bring(sandbox, &mut spec)).collect();
        Sandbox::hide(&mut spec, &self.private);
        spec.seeds = workspace::seeds(job.task, &self.skills, job.carried.clone());
        let check = format!("exec {} {CHECK_COMMAND} \"$@\"", shlex::try_join(own_program.iter().map(String::as_str))?);
        spec.seeds.extend([
            Seed::script(format!("{TOOLS}/check_proof_bin"), &check),
            Seed::new(format!("{HOME}/.gitconfig"), GIT_SETTINGS),
        ]);
        let search_path = spec
            .env
            .iter()
            .find(|(name, _)| name == "PATH")
            .map(|(_, folders)| format!("{}:{folders}", sandbox.path(TOOLS)))
            .unwrap_or_default();
        // Login shells start from this file, where they would otherwise lose the tools.
        spec.seeds
            .push(Seed::new(format!("{HOME}/.profile"), format!("export PATH={}\n", shlex::try_quote(&search_path)?)));
        let variables = [
            ("PATH", search_path),
            ("TERM", "xterm".into()),
            (TASK_VARIABLE, job.task.file.name()),
            ("TLAPS_MODE", job.task.mode.to_string()),
            ("TLAPS_LIB", sandbox.path(STDLIB)),
            ("COMMUNITY_LIB", sandbox.path(COMMUNITY)),
            ("TLAPS_BENCHMARK_DIR", sandbox.path(PRISTINE)),
            ("TLAPS_CHECK_TIMEOUT", job.grader.limits().seconds.to_string()),
            ("TLAPS_CANONICAL_REPLAY_REQUIRED", "1".into()),
            (GATEWAY_VARIABLE, gateway.clone()),
            (TOKEN_VARIABLE, token.to_owned()),
        ];
        variables.into_iter().for_each(|(name, value)| spec.set_env(name, value));
        if !self.gateway.settings().allowed_hosts.is_empty() {
            for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
                spec.set_env(name, format!("http://agent:{token}@127.0.0.1:{port}"));
            }
            spec.set_env("NODE_USE_ENV_PROXY", 1);
        }
        let backend = self.options.backend.description();
        if backend.kind == Kind::Command {
            let command = self.options.agent_command.as_deref().unwrap_or("exec $(command -v bash || echo sh)");
            spec.argv = ["/bin/sh", "-c", command].map(str::to_owned).into();
        }
        let mut launcher = Launcher {
            sandbox,
            spec: &mut spec,
            own_program: &own_program,
            gateway: &gateway,
            token,
            effort: self.options.effort(),
            context_window: self.gateway.settings().context_window,
            is_one_shot: self.options.backend.is_one_shot(),
        };
        self.route.iter().try_for_each(|route| (backend.start)(&mut launcher, route))?;
        if !self.options.backend.is_one_shot() {
            spec.argv.splice(0..0, ["/bin/sh", "-c", START, "sh"].map(str::to_owned));
        }
        Ok(spec)
    }
}
