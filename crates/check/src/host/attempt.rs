//! Tries the [screens](crate::screen) on a launch, and takes its footprint from the first that passes it.

use engine::{Failure, Screen};
use gpu::sync::lock;
use gpu::{Running, Snapshot};
use report::{Gap, Unchecked};

use super::Checker;
use super::gather::Gatherer;
use super::sync::LaunchTrigger;
use crate::non_finite::Ended;
use crate::non_finite::watch::NonFiniteAlarm;
use crate::screen::announced::AnnouncedScreen;
use crate::screen::survey::{Backoff, ScreenSurvey};
use crate::screen::territory::{AllClaims, Territory};
use crate::screen::traced::TracedScreen;

type AttemptResult = Result<u64, Failure>;

enum AttemptRefusal {
    /// Another screen may know better.
    Doubt,
    /// The launch ran to its end, and its claims show that no screen will pass it.
    Final,
}

struct Attempts<'a> {
    checker: &'a Checker,
    running: &'a Running<'a>,
    snapshot: &'a Snapshot<'a>,
    territory: &'a Territory<'a>,
    survey: &'a ScreenSurvey,
    alarm: &'a NonFiniteAlarm,
}

impl Checker {
    /// See [`gpu::HostObserver::attempt`].
    pub(super) fn screen(&self, running: &Running<'_>, snapshot: &Snapshot<'_>) -> Option<AttemptResult> {
        let survey: &ScreenSurvey = running.survey()?;
        let overlaps_another = !lock(&self.sync).overlapped(running.operation).is_empty();
        // Claims and originals go by address.
        let has_aliases = lock(&self.mappings).has_aliases();
        if overlaps_another || has_aliases || self.kernels.needs_finer_bounds(running) {
            return None;
        }
        let launch = snapshot.launch();
        let targets = survey.study.targets(launch);
        let territory = &Territory::new(running, &self.kernels.objects, targets, survey.global_granule);
        let alarm = &NonFiniteAlarm::default();
        let attempts = Attempts { checker: self, running, snapshot, territory, survey, alarm };
        let traced = survey.traced.as_ref().filter(|(_, backoff)| launch.cluster_blocks() == 1 && backoff.is_due());
        let announced = survey.announced.as_ref().filter(|backoff| launch.clusters() > 1 && backoff.is_due());
        if let Some((on_chip, backoff)) = traced {
            let layout = running.plain().shared_layout(launch.dynamic_shared_bytes);
            let screen = TracedScreen::new(on_chip, territory, &layout, launch, alarm);
            match attempts.run(running.plain(), screen, TracedScreen::into_claims, backoff) {
                Ok(outcome) => return Some(outcome),
                Err(AttemptRefusal::Doubt) => {}
                Err(AttemptRefusal::Final) => {
                    if let Some(backoff) = &announced {
                        backoff.note(false);
                    }
                    return None;
                }
            }
        }
        let backoff = announced?;
        let screen = AnnouncedScreen::new(&self.kernels, running, launch, territory, survey.study.schedule(), alarm);
        attempts.run(running.instrumented(), screen, AnnouncedScreen::into_claims, backoff).ok()
    }
}

impl Attempts<'_> {
    fn run<S: Screen>(
        &self,
        code: &engine::Kernel,
        mut screen: S,
        into_claims: fn(S) -> AllClaims,
        backoff: &Backoff,
    ) -> Result<AttemptResult, AttemptRefusal> {
        let outcome = self.snapshot.attempt(code, &mut screen, &|address| _ = self.territory.claims_at(address));
        let claims = into_claims(screen);
        let are_sound = || claims.by_address.values().all(|claims| claims.are_sound());
        let outcome = match outcome {
            None => Err(AttemptRefusal::Doubt),
            Some(Ok(_)) if !are_sound() => Err(AttemptRefusal::Final),
            Some(Err(stopped)) if !are_sound() => {
                let kernel = self.running.launch.kernel.name();
                self.checker.recorder.unchecked(Unchecked::new(Gap::UndecidedLaunch).in_kernel(kernel));
                Ok(Err(stopped))
            }
            Some(outcome) => Ok(outcome),
        };
        backoff.note(outcome.is_ok());
        match outcome {
            Ok(_) => self.accept(code.ir(), &claims),
            Err(_) => self.snapshot.restore(),
        }
        if let Ok(Ok(_)) = outcome {
            self.review();
        }
        outcome
    }

    fn review(&self) {
        let Attempts { checker, running, snapshot, survey, alarm, .. } = *self;
        let Some(study) = &survey.non_finite else { return };
        let ended = Ended {
            running,
            launch: snapshot.launch(),
            schedule: survey.study.schedule(),
            alarm,
            originals: Some(snapshot.originals()),
            has_failed: false,
        };
        study.review(&ended, &checker.recorder);
    }

    fn accept(&self, code: &ir::Kernel, claims: &AllClaims) {
        let Attempts { checker, running, .. } = *self;
        #[cfg(test)]
        crate::screen::tests::note_pass(code, std::ptr::eq(code, running.plain().ir()));
        claims.by_address.values().for_each(|claims| claims.define_written_bytes());
        checker.kernels.objects.launch_ends();
        lock(&checker.sync)
            .hands_over(running.operation.id, LaunchTrigger { is_triggered: false, overlapped: Vec::new() });
        let mut gatherer = Gatherer::new(checker, running, &code.sites);
        gatherer.adopt(claims);
        gatherer.finish();
    }
}
