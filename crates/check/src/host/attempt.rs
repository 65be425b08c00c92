//! Tries the [screens](crate::screen) on a launch, and takes its footprint from the first that passes it.

use engine::{Failure, Screen};
use gpu::sync::lock;
use gpu::{Running, Snapshot};

use super::Checker;
use super::gather::Gatherer;
use super::sync::Handover;
use crate::screen::Use;
use crate::screen::announced::AnnouncedScreen;
use crate::screen::claims::LaunchClaims;
use crate::screen::survey::{Backoff, Survey};
use crate::screen::traced::TracedScreen;

type Outcome = Result<u64, Failure>;

enum Refusal {
    /// Another screen may know better.
    Doubt,
    /// The launch ran to its end, and its claims show that no screen will pass it.
    Final,
}

struct Attempts<'a> {
    checker: &'a Checker,
    running: &'a Running<'a>,
    snapshot: &'a Snapshot<'a>,
    survey: &'a Survey,
}

impl Checker {
    /// See [`gpu::HostObserver::attempt`].
    pub(super) fn screen(&self, running: &Running<'_>, snapshot: &Snapshot<'_>) -> Option<Outcome> {
        let survey: &Survey = running.survey()?;
        let overlaps_another = !lock(&self.sync).overlapped(running.operation).is_empty();
        if overlaps_another || self.kernels.needs_finer_bounds(running) {
            return None;
        }
        let attempts = Attempts { checker: self, running, snapshot, survey };
        let launch = snapshot.launch();
        let clusters = launch.blocks() / u64::from(launch.cluster_blocks());
        let traced = survey.traced.as_ref().filter(|(_, backoff)| launch.cluster_blocks() == 1 && backoff.is_due());
        let announced = survey.announced.as_ref().filter(|backoff| clusters > 1 && backoff.is_due());
        if let Some((on_chip, backoff)) = traced {
            let claims = attempts.claims();
            let layout = running.plain().shared_layout(launch.dynamic_shared_bytes);
            let screen = TracedScreen::new(on_chip, &claims, &layout, launch);
            match attempts.run(running.plain(), &claims, screen, TracedScreen::into_uses, backoff) {
                Ok(outcome) => return Some(outcome),
                Err(Refusal::Doubt) => {}
                Err(Refusal::Final) => {
                    announced.inspect(|backoff| backoff.note(false));
                    return None;
                }
            }
        }
        let backoff = announced?;
        let claims = attempts.claims();
        let screen = AnnouncedScreen::new(&self.kernels, running, launch, &claims, survey.study.schedule());
        attempts.run(running.instrumented(), &claims, screen, AnnouncedScreen::into_uses, backoff).ok()
    }
}

impl<'a> Attempts<'a> {
    fn claims(&self) -> LaunchClaims<'a> {
        let targets = self.survey.study.targets(self.snapshot.launch());
        LaunchClaims::new(self.running, &self.checker.kernels.objects, targets, self.survey.global_granule)
    }

    fn run<S: Screen>(
        &self,
        code: &engine::Kernel,
        claims: &LaunchClaims<'_>,
        mut screen: S,
        into_uses: fn(S) -> Vec<Use>,
        backoff: &Backoff,
    ) -> Result<Outcome, Refusal> {
        let outcome = self.snapshot.attempt(code, &mut screen, &|address| _ = claims.at(address));
        let uses = into_uses(screen);
        let outcome = match outcome {
            None => Err(Refusal::Doubt),
            Some(Ok(_)) if claims.verdict().is_err() => Err(Refusal::Final),
            Some(outcome) => Ok(outcome),
        };
        backoff.note(outcome.is_ok());
        match outcome {
            Ok(_) => self.accept(code.ir(), claims, &uses),
            Err(_) => self.snapshot.restore(),
        }
        outcome
    }

    fn accept(&self, code: &ir::Kernel, claims: &LaunchClaims<'_>, uses: &[Use]) {
        let Attempts { checker, running, .. } = *self;
        #[cfg(test)]
        crate::screen::tests::note_pass(code, std::ptr::eq(code, running.plain().ir()));
        claims.all().for_each(|claims| claims.define_written_bytes());
        checker.kernels.objects.launch_ends();
        lock(&checker.sync).hands_over(running.operation.id, Handover { is_triggered: false, overlapped: Vec::new() });
        let mut gatherer = Gatherer::new(checker, running, &code.sites);
        gatherer.adopt(uses, claims);
        gatherer.finish();
    }
}
