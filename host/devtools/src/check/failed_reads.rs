//! The step "failed reads", which fails each host call of the operations that change nothing: read, plan and import.
//!
//! A provider may fail such an operation, but must not crash, or conclude that the object is gone. These operations are
//! not interrupted, since an interrupt there has nothing to leave behind.

use bulkhead_engine::{Change, Variables};
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, codes};
use bulkhead_sandbox::Verdict;
use bulkhead_views::render::text::{counted, one_line};

use super::fault::{Fault, InjectedFault};
use super::fault_injector::{Recording, Watch};
use super::harness::Goal;
use super::report::StepResult;
use super::report::StepStatus::Passed;
use super::{Check, findings};

/// One operation on one instance, which is run again and again with different faults.
struct ReadTrials<'a> {
    check: &'a Check<'a>,
    addr: &'a InstanceAddr,
    variables: &'a Variables,
    operation: &'static str,
    /// The id to import, if the operation is "import".
    import_id: Option<&'a str>,
}

impl Check<'_> {
    /// Runs the step for the instance `addr`. Import is tested only if there is an `import_id`.
    pub(super) async fn failed_reads(
        &self,
        addr: &InstanceAddr,
        variables: &Variables,
        import_id: Option<&str>,
    ) -> StepResult<()> {
        let trials_of = |operation, import_id| ReadTrials { check: self, addr, variables, operation, import_id };
        let mut fault_count = trials_of("read", None).run_all().await?;
        fault_count += trials_of("plan", None).run_all().await?;
        if import_id.is_some() {
            fault_count += trials_of("import", import_id).run_all().await?;
        }
        Ok(((), Passed(format!("{}: {}", one_line(addr), counted(fault_count, "fault")))))
    }
}

impl ReadTrials<'_> {
    /// Runs the operation once to learn its host calls, and then once for each way in which one of those can fail.
    ///
    /// Returns the number of faults that were injected, or the first finding.
    async fn run_all(&self) -> Result<usize, Diagnostics> {
        let (result, baseline) = self.run(None).await;
        result?;
        let mut fault_count = 0;
        for fault in baseline.possible_faults() {
            if fault.verdict != Verdict::Fail {
                continue;
            }
            let (result, recording) = self.run(Some(fault)).await;
            let Some(injected) = recording.injected else { continue };
            fault_count += 1;
            if let Some(finding) = self.finding_for(&result, &injected) {
                return Err(finding.into());
            }
        }
        Ok(fault_count)
    }

    async fn run(&self, fault: Option<Fault>) -> (Result<Option<Change>, Diagnostics>, Recording) {
        let watch = Watch::new(self.addr, self.operation).with_fault(fault);
        self.check.fault_injector.record(watch, self.import_or_plan()).await
    }

    /// Makes the engine call the operation. Returns the change that a plan has for the instance, if any.
    async fn import_or_plan(&self) -> Result<Option<Change>, Diagnostics> {
        if let Some(id) = self.import_id {
            self.check.import_into_side_state(self.addr, self.variables, id).await?;
            return Ok(None);
        }
        let preview = self.check.main.preview(Goal::new(self.variables).target(self.addr)).await?;
        Ok(preview.changes.into_iter().find(|change| change.addr == *self.addr))
    }

    /// Returns what is wrong with the `result` of a run in which a host call failed, if anything is.
    fn finding_for(
        &self,
        result: &Result<Option<Change>, Diagnostics>,
        injected: &InjectedFault,
    ) -> Option<Diagnostic> {
        let Self { addr, operation, .. } = *self;
        // An import or a data source reports a missing object as an error, and a refresh as a plan to create it.
        let reports_missing_as_error = operation == "import" || addr.resource.mode == Mode::Data;
        match result {
            Err(errors) if findings::has_crashed(errors) => Some(findings::crashes(addr, operation, injected, errors)),
            Err(errors) if reports_missing_as_error && findings::has_code(errors, codes::NOT_FOUND) => {
                Some(findings::failure_taken_for_gone(addr, operation, injected))
            }
            Ok(Some(change)) if change.before.is_null() => {
                Some(findings::failure_taken_for_gone(addr, operation, injected))
            }
            // Only a read is at fault here. A `plan` that cannot reach its server may well assume a change.
            Ok(Some(_)) if operation == "read" => Some(findings::failure_ignored(addr, operation, injected)),
            _ => None,
        }
    }
}
