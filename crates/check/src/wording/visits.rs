//! Shared memory that is used from outside its block, which may not be there.

use report::{Finding, Kind, Severity};

use crate::allowance::{Allowance, Allowances};
use crate::race::actors::AsyncStage;
use crate::race::origin::{AccessOrigin, Agent};
use crate::race::visits::{Absence, RemoteViolation, RemoteVisit};
use crate::scene::Scene;

impl RemoteViolation {
    pub fn finding(&self, origin: &AccessOrigin, scene: &Scene<'_>, allowances: Allowances) -> Finding {
        let RemoteVisit { thread, address, stage, .. } = self.visit;
        let target = scene.target(ir::Space::Shared, address.into());
        let object = target.map_or_else(|| "shared memory".to_owned(), |target| target.to_string());
        let verb = if origin.writes() { "write" } else { "read" };
        let (message, help) = match (self.absence, origin.agent) {
            (Absence::NotStarted, _) => (
                format!("{object} is used in a block that may not have started"),
                "put `cluster.sync()` before the first use of another block's shared memory".to_owned(),
            ),
            (_, Agent::BulkCopy) if thread.block == self.owner => (
                format!("a block ends while its bulk copy may still {verb} {object}"),
                super::race_async::wait_for(origin, stage, scene) + ", before the block ends",
            ),
            _ => (
                format!("{object} is used in a block that may have ended"),
                "a block's shared memory ends with it: put `cluster.sync()` at the end of the kernel, or let each block \
                 wait on an `mbarrier` for all that its peers send it"
                    .to_owned(),
            ),
        };
        let actor = scene.thread(thread);
        let owner = scene.block(self.owner);
        let label = match origin.agent {
            Agent::Thread => format!("{actor} {verb}s the shared memory of {owner}"),
            _ => format!("started by {actor}, to {verb} the shared memory of {owner}"),
        };
        let finding = Finding::new(Kind::DataRace, message).at(scene.labelled(origin.site, label));
        let spot = scene.spot(ir::Space::Shared, address.into());
        let finding = finding.evidence(scene.evidence(origin.effect.action(), thread).on(spot));
        let finding = finding.help(help).context(scene.context()).subject(&object).times(self.count);
        if origin.agent == Agent::BulkCopy
            && !origin.writes()
            && allowances.has(Allowance::UnawaitedBulkStore)
            && stage.is_some_and(|it| !matches!(it, AsyncStage::Signals(_)))
        {
            return finding
                .severity(Severity::Warning)
                .note("an H100 finishes such a store, but PTX does not promise it");
        }
        finding
    }
}
