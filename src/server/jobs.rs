//! The work behind each POST route, which runs on a worker's threads.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use clap::{Args, FromArgMatches};
use podpack::pipeline;
use podpack_datasets::{DEFAULT_CATALOG, embedded_catalog};
use podpack_ingest::{Change, Comparison, ReadOptions, Reader};
use podpack_model::{Catalog, Deadline, Plan, Text, Warning, WarningCode, write_plan_json};
use podpack_report::nodeclaims::Claims;
use podpack_report::{unsteered, verdict, write_json};
use podpack_solver::CatalogCache;
use serde::Serialize;

use super::limits::Limits;
use super::query::{CheckQuery, InputQuery, Output, RepackQuery, SolveQuery, ValidateQuery};
use super::refusal::Refusal;
use super::workers::Deadlines;
use crate::cli::solver_flags::{RepackFlags, SolverFlags};

/// How far a compressed body may expand, as a multiple of the largest body.
const EXPANSION: u64 = 8;

pub struct Answer {
    pub json: Vec<u8>,
    pub warnings: Vec<Warning>,
}

pub trait Job: Args + FromArgMatches + Send + 'static {
    const PATH: &'static str;

    fn input(&self) -> &InputQuery;

    fn run(&self, planner: &Planner, body: Vec<u8>, deadlines: &Deadlines) -> Result<Answer, Refusal>;
}

impl Job for SolveQuery {
    const PATH: &'static str = "/v1/solve";

    fn input(&self) -> &InputQuery {
        &self.input
    }

    fn run(&self, planner: &Planner, body: Vec<u8>, deadlines: &Deadlines) -> Result<Answer, Refusal> {
        planner.plan(self, None, body, deadlines)
    }
}

impl Job for RepackQuery {
    const PATH: &'static str = "/v1/repack";

    fn input(&self) -> &InputQuery {
        &self.solve.input
    }

    fn run(&self, planner: &Planner, body: Vec<u8>, deadlines: &Deadlines) -> Result<Answer, Refusal> {
        planner.plan(&self.solve, Some(&self.repack), body, deadlines)
    }
}

impl Job for CheckQuery {
    const PATH: &'static str = "/v1/check";

    fn input(&self) -> &InputQuery {
        &self.input
    }

    fn run(&self, planner: &Planner, body: Vec<u8>, deadlines: &Deadlines) -> Result<Answer, Refusal> {
        planner.check_time_limit(&self.solver)?;
        let options = self.check.add_to(planner.read_options(&self.input, deadlines));
        let mut comparison = Comparison::new(Change::among("body", &body, &options)?, &options);
        planner.read_into(&mut comparison.base, &self.input, body)?;
        let mut options = self.solver.options();
        options.deadline.cancel = deadlines.work.cancel.clone();
        let check = pipeline::check(comparison, &options, self.check.max_increase, &planner.cache)?;
        Ok(Answer { json: to_json(&check, &deadlines.answer)?, warnings: check.warnings })
    }
}

impl Job for ValidateQuery {
    const PATH: &'static str = "/v1/validate";

    fn input(&self) -> &InputQuery {
        &self.input
    }

    fn run(&self, planner: &Planner, body: Vec<u8>, deadlines: &Deadlines) -> Result<Answer, Refusal> {
        let mut reader = planner.read(&self.input, body, deadlines)?;
        let plan = take_plan(&mut reader)?;
        let snapshot = pipeline::finish_reading(reader)?;
        let verdict = podpack_validators::validate(&snapshot, &plan, &self.rules.settings());
        let json = to_json(&verdict::document(&verdict, &snapshot.warnings), &deadlines.answer)?;
        Ok(Answer { json, warnings: snapshot.warnings })
    }
}

/// Holds the catalogs given at start, encoded once.
pub struct Planner {
    catalogs: Vec<Arc<Catalog>>,
    cache: CatalogCache,
    limits: Limits,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ClaimList<'a> {
    api_version: &'static str,
    kind: &'static str,
    items: Vec<serde_json::Value>,
    plan: &'a Plan,
    slots: BTreeMap<Text, String>,
    warnings: &'a [Warning],
}

impl Planner {
    pub(super) fn new(catalogs: Vec<Arc<Catalog>>, limits: Limits) -> Self {
        let cache = CatalogCache::default();
        let default = catalogs.is_empty().then(|| embedded_catalog(DEFAULT_CATALOG)).flatten();
        for catalog in catalogs.iter().chain(&default) {
            cache.prepare(catalog);
        }
        Self { catalogs, cache, limits }
    }

    fn read(&self, query: &InputQuery, body: Vec<u8>, deadlines: &Deadlines) -> Result<Reader, Refusal> {
        let mut reader = Reader::new(self.read_options(query, deadlines));
        self.read_into(&mut reader, query, body)?;
        Ok(reader)
    }

    fn read_options(&self, query: &InputQuery, deadlines: &Deadlines) -> ReadOptions {
        let max_bytes = (self.limits.max_body as u64).saturating_mul(EXPANSION);
        let (max_pods, deadline) = (self.limits.max_pods, deadlines.work.clone());
        query.scenario.add_to(ReadOptions { max_bytes, max_pods, deadline, ..query.what_if.read_options() })
    }

    fn read_into(&self, reader: &mut Reader, query: &InputQuery, body: Vec<u8>) -> Result<(), Refusal> {
        if body.is_empty() {
            return Err(Refusal::bad_request("the body is empty; it should hold Kubernetes objects as JSON or YAML"));
        }
        for name in &query.catalog {
            reader.add_catalog(self.catalog(name)?);
        }
        reader.add_bytes("body", &body)?;
        if !reader.has_catalog() {
            self.catalogs.iter().for_each(|catalog| reader.add_catalog(Arc::clone(catalog)));
        }
        Ok(())
    }

    fn check_time_limit(&self, solver: &SolverFlags) -> Result<(), Refusal> {
        let longest = self.limits.max_time;
        if solver.time_limit.is_some_and(|limit| limit > longest) {
            return Err(Refusal::bad_request(format!(
                "query: time-limit is over the server's --max-time of {longest:?}"
            )));
        }
        Ok(())
    }

    fn catalog(&self, name: &str) -> Result<Arc<Catalog>, Refusal> {
        let given = self.catalogs.iter().find(|catalog| &*catalog.name == name).cloned();
        given.or_else(|| embedded_catalog(name)).ok_or_else(|| {
            let known: Vec<&str> = self.catalogs.iter().map(|known| &*known.name).chain([DEFAULT_CATALOG]).collect();
            Refusal::bad_request(format!("query: no catalog is named {name:?}; the server has {}", known.join(", ")))
        })
    }

    fn plan(
        &self,
        query: &SolveQuery,
        repack: Option<&RepackFlags>,
        body: Vec<u8>,
        deadlines: &Deadlines,
    ) -> Result<Answer, Refusal> {
        let longest = self.limits.max_time;
        self.check_time_limit(&query.solver)?;
        if query.unsteered && repack.is_some() {
            return Err(Refusal::bad_request(format!("query: {}", unsteered::NOT_FOR_REPACK)));
        }
        let mut reader = self.read(&query.input, body, deadlines)?;
        let earlier = query.from.then(|| take_plan(&mut reader)).transpose()?;
        let snapshot = pipeline::finish_reading_for(reader, &query.solver.options())?;
        let mut options = query.solver.options();
        options.earlier = earlier.map(Arc::new);
        options.deadline.cancel = deadlines.work.cancel.clone();
        let mut plan = pipeline::plan(&snapshot, &options, repack.map(RepackFlags::settings).as_ref(), &self.cache)?;
        if deadlines.work.is_cancelled() {
            let message =
                format!("stopped at the server's --max-time of {longest:?}: this is the best plan found so far");
            plan.warnings.push(Warning::new(WarningCode::Interrupted, message));
        }
        if let Some(flags) = repack {
            flags.drop_unasked(&mut plan);
        }
        if query.unsteered {
            unsteered::stage_launches(&snapshot, &mut plan);
        }

        let json = match query.output {
            Output::Json => buffered(&deadlines.answer, |out| Ok(write_plan_json(out, &plan)?))?,
            Output::Nodeclaims => {
                let claims = Claims::of(&snapshot, &plan).map_err(|error| Refusal::bad_request(error.to_string()))?;
                plan.warnings.extend(claims.warnings);
                let (items, slots) = (claims.items, claims.other_slots);
                let list =
                    ClaimList { api_version: "v1", kind: "List", items, plan: &plan, slots, warnings: &plan.warnings };
                to_json(&list, &deadlines.answer)?
            }
        };
        Ok(Answer { json, warnings: plan.warnings })
    }
}

fn take_plan(reader: &mut Reader) -> Result<Plan, Refusal> {
    reader.take_plan().ok_or_else(|| Refusal::bad_request("the body holds no object of kind Plan"))
}

fn to_json(value: &impl Serialize, deadline: &Deadline) -> Result<Vec<u8>, Refusal> {
    buffered(deadline, |out| write_json(out, value))
}

fn buffered(deadline: &Deadline, write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>) -> Result<Vec<u8>, Refusal> {
    let mut out = Interruptible { bytes: Vec::new(), deadline };
    match write(&mut out) {
        Ok(()) => Ok(out.bytes),
        Err(_) if deadline.has_passed() => Err(Refusal::bad_request("the client left")),
        Err(error) => Err(Refusal::internal(error)),
    }
}

/// A buffer that takes no more once its deadline has passed.
struct Interruptible<'a> {
    bytes: Vec<u8>,
    deadline: &'a Deadline,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.deadline.has_passed() { Err(io::ErrorKind::TimedOut.into()) } else { self.bytes.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
