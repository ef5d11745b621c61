//! What `validate` has found.

use std::collections::BTreeMap;

use super::document::Document;
use crate::check::RULES_VERSION;
use crate::suite::Mode;
use crate::support::json_name;
use crate::toolchain::Identity;
use crate::validate::{Finding, Status};

pub(crate) struct Validation<'a> {
    pub mode: Mode,
    pub toolchain: &'a Identity,
    pub tasks: usize,
    pub findings: &'a [Finding],
}

impl Validation<'_> {
    pub fn write(&self, markdown: bool) -> String {
        let mut wrong: Vec<&Finding> = self.findings.iter().filter(|finding| finding.status != Status::Pass).collect();
        wrong.sort_by_key(|finding| (finding.status, &finding.subject));
        let mut document = Document::new(markdown);
        document.heading(1, &format!("Validation of {}", self.mode));
        document.fact("Valid tasks", format!("{} of {}", self.findings.len() - wrong.len(), self.tasks));
        document.fact("Toolchain", self.toolchain.digest.to_string());
        document.fact("Provers", self.toolchain.prover_names());
        document.fact("Rules", RULES_VERSION.to_string());
        if !wrong.is_empty() {
            document.heading(2, "What is wrong");
            let row =
                |finding: &&Finding| [json_name(&finding.status), finding.subject.clone(), finding.detail.clone()];
            document.table(["Status", "Task", "Why"], wrong.iter().map(row));
            let mut causes = BTreeMap::<_, usize>::new();
            wrong.iter().for_each(|finding| *causes.entry((finding.status, finding.cause)).or_default() += 1);
            document.heading(2, "By cause");
            let rows =
                causes.iter().map(|((status, cause), count)| [json_name(status), json_name(cause), count.to_string()]);
            document.table(["Status", "Reason code", "Tasks"], rows);
        }
        document.finish()
    }
}
