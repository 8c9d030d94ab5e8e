//! Targets that gather one figure from each scenario, and then give a finding.

use crate::report::format;
use crate::results::{Finding, Measurement, Section, Spread, Status, Table};

/// So that a figure that equals its limit does not miss it by a rounding error.
const EPSILON: f64 = 1e-9;

/// How the scenarios' figures become one.
#[derive(Clone, Copy, PartialEq)]
pub enum Over {
    Each,
    Median,
    GeometricMean,
}

struct Figure {
    scenario: String,
    /// `None` where podpack gave none, which is a miss.
    value: Option<f64>,
    /// It rests on a peer that was stopped, so the true figure is better.
    understated: bool,
}

pub struct Target {
    wording: String,
    limit: f64,
    /// 1 where lower is better and -1 where higher is.
    direction: f64,
    over: Over,
    show: fn(Option<f64>) -> String,
    figures: Vec<Figure>,
    /// Scenarios that lack the peer's figure.
    unmatched: usize,
}

impl Target {
    pub fn at_most(limit: f64, show: fn(Option<f64>) -> String, wording: impl Into<String>) -> Self {
        Self {
            wording: wording.into(),
            limit,
            direction: 1.0,
            over: Over::Each,
            show,
            figures: Vec::new(),
            unmatched: 0,
        }
    }

    pub fn at_least(limit: f64, show: fn(Option<f64>) -> String, wording: impl Into<String>) -> Self {
        Self { direction: -1.0, ..Self::at_most(limit, show, wording) }
    }

    pub fn over(self, over: Over) -> Self {
        Self { over, ..self }
    }

    pub fn add(&mut self, scenario: &str, value: Option<f64>) {
        self.figures.push(Figure { scenario: scenario.into(), value, understated: false });
    }

    /// Adds a figure that compares podpack with a peer.
    pub fn add_against(&mut self, peer: &Measurement, value: Option<f64>) {
        if peer.failure.is_some() {
            self.unmatched += 1;
        } else {
            self.figures.push(Figure { scenario: peer.scenario.clone(), value, understated: peer.stopped() });
        }
    }

    /// Adds a figure that rests on the peer's final cost, which a stopped peer had not reached.
    pub fn add_if_finished(&mut self, peer: &Measurement, value: Option<f64>) {
        if peer.stopped() {
            self.unmatched += 1;
        } else {
            self.add_against(peer, value);
        }
    }

    fn passes(&self, value: Option<f64>) -> bool {
        value.is_some_and(|value| (value - self.limit) * self.direction <= EPSILON)
    }

    pub fn finding(&self) -> Option<Finding> {
        let badness = |figure: &Figure| figure.value.map_or(f64::INFINITY, |value| value * self.direction);
        let (measured, status) = match self.figures.iter().max_by(|a, b| badness(a).total_cmp(&badness(b))) {
            None if self.unmatched == 0 => return None,
            None => ("the peer did not run, or did not finish".into(), Status::Undecided),
            Some(Figure { scenario, value: None, .. }) => (format!("no figure for {scenario}"), Status::Missed),
            Some(worst) if self.over == Over::Each => self.judge_each(worst),
            Some(_) => self.judge_together(),
        };
        let measured = match self.unmatched {
            count @ 1.. if !self.figures.is_empty() => format!("{measured}; {count} more without the peer's figure"),
            _ => measured,
        };
        let status = if self.unmatched > 0 && status == Status::Met { Status::Undecided } else { status };
        Some(Finding { target: self.wording.clone(), measured, status })
    }

    fn judge_each(&self, worst: &Figure) -> (String, Status) {
        let failing: Vec<_> = self.figures.iter().filter(|figure| !self.passes(figure.value)).collect();
        let mut measured = self.shown(worst.value, worst.understated);
        if let total @ 2.. = self.figures.len() {
            measured += &format!(" at worst ({}); {} of {total} pass", worst.scenario, total - failing.len());
        }
        let may_pass = !failing.is_empty() && failing.iter().all(|figure| figure.understated);
        (measured, if may_pass { Status::Undecided } else { Status::of(failing.is_empty()) })
    }

    fn judge_together(&self) -> (String, Status) {
        let values = self.figures.iter().filter_map(|figure| figure.value);
        let value = match self.over {
            Over::Median => Spread::of(values).map(|spread| spread.median),
            _ => Some((values.map(f64::ln).sum::<f64>() / self.figures.len() as f64).exp()),
        };
        let understated = self.figures.iter().any(|figure| figure.understated);
        let status =
            if understated && !self.passes(value) { Status::Undecided } else { Status::of(self.passes(value)) };
        (format!("{}, of {} measured", self.shown(value, understated), self.figures.len()), status)
    }

    fn shown(&self, value: Option<f64>, understated: bool) -> String {
        format!("{}{}", if understated { "more than " } else { "" }, (self.show)(value))
    }
}

/// That podpack's plans pass the validators.
#[derive(Default)]
pub struct Validity {
    plans: usize,
    faults: Vec<String>,
}

impl Validity {
    pub fn add(&mut self, measurement: &Measurement) {
        self.plans += 1;
        if !measurement.is_valid() {
            let fault = measurement.fault().unwrap_or("no plan");
            self.faults.push(format!("{}, {}: {fault}", measurement.scenario, measurement.solver));
        }
    }

    /// The row's section, with this as its last finding.
    pub fn section(self, targets: &[Target], table: Table) -> Section {
        let tally = format!("{} of {}", self.plans - self.faults.len(), self.plans);
        let measured = self.faults.first().map_or(tally.clone(), |fault| format!("{tally}; {fault}"));
        let valid = Finding {
            target: "podpack's plans are valid".into(),
            measured,
            status: Status::of(self.faults.is_empty()),
        };
        let findings = targets.iter().filter_map(Target::finding).chain([valid]).collect();
        Section { findings, table, ..Section::default() }
    }
}

/// How many times as long the peer takes, as a figure and as a cell.
pub fn speedup(seconds: Option<f64>, peer: &Measurement) -> (Option<f64>, String) {
    let factor = format::ratio(peer.seconds(), seconds);
    let prefix = if peer.stopped() && factor.is_some() { "more than " } else { "" };
    (factor, format!("{prefix}{}", format::times(factor)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Sample;
    use crate::solver::Task;

    fn peer(stopped: bool, failure: Option<&str>) -> Measurement {
        let (samples, failure) = (vec![Sample { stopped, ..Sample::default() }], failure.map(String::from));
        let (scenario, solver) = ("s".into(), "karpenter".into());
        Measurement { scenario, solver, task: Task::Solve, by_podpack: false, pods: 1, samples, failure }
    }

    fn status(over: Over, figures: &[(Option<f64>, Measurement)]) -> Status {
        let mut target = Target::at_least(10.0, format::times, "").over(over);
        figures.iter().for_each(|(value, peer)| target.add_against(peer, *value));
        target.finding().unwrap().status
    }

    #[test]
    fn each_way_of_combining_judges_the_same_figures_differently() {
        let figures = [2.0, 4.0, 125.0].map(|value| (Some(value), peer(false, None)));
        assert_eq!(status(Over::Each, &figures), Status::Missed);
        assert_eq!(status(Over::Median, &figures), Status::Missed);
        assert_eq!(status(Over::GeometricMean, &figures), Status::Met);
    }

    #[test]
    fn a_stopped_peer_can_prove_a_target_but_not_refute_it() {
        for over in [Over::Each, Over::GeometricMean] {
            assert_eq!(status(over, &[(Some(11.0), peer(true, None))]), Status::Met);
            assert_eq!(status(over, &[(Some(9.0), peer(true, None))]), Status::Undecided);
        }
    }

    #[test]
    fn our_failure_is_a_miss_and_the_peers_is_not() {
        let good = || (Some(1000.0), peer(false, None));
        assert_eq!(status(Over::GeometricMean, &[good(), (None, peer(false, None))]), Status::Missed);
        assert_eq!(status(Over::Each, &[good(), (None, peer(false, Some("not built")))]), Status::Undecided);
    }
}
