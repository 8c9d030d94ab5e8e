//! The rows and columns: each demand's flow onto a bin type is within the room of its bins, and their caps on it.
//!
//! To keep the program small, bin types enter when the duals say that they pay, and a demand's caps when it breaks one.

use smallvec::SmallVec;

use crate::linear_program::{Entry, LinearProgram};
use crate::stop::Stop;

/// Items that the LP treats as one. Sizes cover the resources, then the limits that several items share.
#[derive(Clone)]
pub struct Demand {
    pub sizes: SmallVec<[f64; 8]>,
    pub count: f64,
}

/// What some sizes, or some room, are worth at these unit prices.
pub fn dot(amounts: &[f64], prices: &[f64]) -> f64 {
    amounts.iter().zip(prices).map(|(amount, price)| amount * price).sum()
}

/// A bin type, or a group of existing bins taken as one.
pub struct Supply {
    /// `None` for existing bins, which are there once and cost nothing.
    pub price: Option<f64>,
    pub room: Vec<f64>,
    pub charges: Vec<Entry>,
}

/// What the LP's solution does with one supply.
pub struct Use {
    pub supply: usize,
    pub bins: f64,
    /// Each demand, and the share of it that goes here.
    pub shares: Vec<(usize, f64)>,
}

struct Active {
    supply: usize,
    first_row: usize,
    bin_column: usize,
    /// Each flow's demand, column and, until it has a row, cap.
    flows: Vec<(usize, usize, Option<f64>)>,
}

pub struct FlowProgram<'a> {
    demands: &'a [Demand],
    quotas: &'a [f64],
    program: LinearProgram,
    active: Vec<Active>,
    /// By demand. One that breaks a cap gets rows for all, or it would move on and break them one solve at a time.
    is_capped: Vec<bool>,
}

impl<'a> FlowProgram<'a> {
    /// An item that nothing active takes costs `penalty`, which keeps the program feasible.
    pub fn new(demands: &'a [Demand], quotas: &'a [f64], least_used: &[i64], penalty: f64) -> Self {
        let mut program = LinearProgram::new().with_devex();
        let wanted = demands.iter().map(|demand| (demand.count, f64::INFINITY, Vec::new()));
        let floor = |(all, &least): (&f64, &i64)| if least > 0 { least as f64 / all } else { f64::NEG_INFINITY };
        let limited = quotas.iter().zip(least_used).map(floor).map(|floor| (floor, 1.0, Vec::new()));
        program.add_rows(&wanted.chain(limited).collect::<Vec<_>>());
        let copies: f64 = demands.iter().map(|demand| demand.count).sum();
        let slack = |row: usize| {
            (if row < demands.len() { penalty } else { penalty * copies }, f64::INFINITY, vec![(row, 1.0)])
        };
        program.add_columns(&(0..program.rows()).map(slack).collect::<Vec<_>>());
        Self { demands, quotas, program, active: Vec::new(), is_capped: vec![false; demands.len()] }
    }

    pub fn has(&self, supply: usize) -> bool {
        self.active.iter().any(|active| active.supply == supply)
    }

    /// `caps` is the most of each demand that one bin of the supply holds.
    pub fn activate(&mut self, id: usize, supply: &Supply, caps: impl Iterator<Item = f64>) {
        let (first_row, bin_column) = (self.program.rows(), self.program.columns());
        self.program.add_rows(&vec![(f64::NEG_INFINITY, 0.0, Vec::new()); supply.room.len()]);
        let charges =
            supply.charges.iter().map(|&(quota, taken)| (self.demands.len() + quota, taken / self.quotas[quota]));
        let entries = (0..supply.room.len()).map(|axis| (first_row + axis, -1.0)).chain(charges).collect();
        let (cost, most) = supply.price.map_or((0.0, 1.0), |price| (price, f64::INFINITY));
        let mut columns = vec![(cost, most, entries)];
        let mut flows = Vec::new();
        for ((row, demand), cap) in self.demands.iter().enumerate().zip(caps).filter(|(_, cap)| *cap > 0.0) {
            let taken = demand.sizes.iter().zip(&supply.room).enumerate().filter(|(_, (size, _))| **size > 0.0);
            let entries =
                taken.map(|(axis, (size, room))| (first_row + axis, size / room.max(*size * 1e-3))).chain([(row, 1.0)]);
            flows.push((row, bin_column + columns.len(), supply.price.map(|_| cap)));
            columns.push((0.0, supply.price.map_or(cap, |_| f64::INFINITY), entries.collect()));
        }
        self.program.add_columns(&columns);
        self.active.push(Active { supply: id, first_row, bin_column, flows });
        self.add_cap_rows();
    }

    pub fn solve(&mut self, stop: Stop) -> bool {
        let mut primal = !self.program.values.is_empty();
        while self.program.solve(primal, stop) {
            let values = &self.program.values;
            for active in &self.active {
                for &(demand, column, cap) in &active.flows {
                    self.is_capped[demand] |=
                        cap.is_some_and(|cap| values[column] > cap * values[active.bin_column] * (1.0 + 1e-6) + 1e-7);
                }
            }
            if !self.add_cap_rows() {
                return true;
            }
            primal = false;
        }
        false
    }

    /// Adds those that the capped demands lack. Returns whether there are any.
    fn add_cap_rows(&mut self) -> bool {
        let mut rows = Vec::new();
        for active in &mut self.active {
            for (demand, column, cap) in &mut active.flows {
                if let Some(cap) = cap.take_if(|_| self.is_capped[*demand]) {
                    rows.push((f64::NEG_INFINITY, 0.0, vec![(*column, 1.0), (active.bin_column, -cap)]));
                }
            }
        }
        if !rows.is_empty() {
            self.program.add_rows(&rows);
        }
        !rows.is_empty()
    }

    pub fn uses(&self) -> Vec<Use> {
        let values = &self.program.values;
        let describe = |active: &Active| {
            let flowing = active.flows.iter().filter(|(_, column, _)| values[*column] > 1e-6);
            let shares =
                flowing.map(|&(demand, column, _)| (demand, values[column] / self.demands[demand].count)).collect();
            Use { supply: active.supply, bins: values[active.bin_column], shares }
        };
        self.active.iter().map(describe).filter(|used| !used.shares.is_empty()).collect()
    }

    pub fn objective(&self) -> f64 {
        self.program.objective
    }

    pub fn work(&self) -> u64 {
        self.program.work
    }

    pub fn demand_prices(&self) -> &[f64] {
        &self.program.duals[..self.demands.len()]
    }

    /// The price of one unit of each quota; negative where the LP is made to use it.
    pub fn quota_prices(&self) -> Vec<f64> {
        self.quotas.iter().zip(&self.program.duals[self.demands.len()..]).map(|(all, dual)| -dual / all).collect()
    }

    /// Each active supply with the price of all its room in each resource.
    pub fn room_prices(&self, axes: usize) -> impl Iterator<Item = (usize, impl Iterator<Item = f64>)> {
        self.active
            .iter()
            .map(move |active| (active.supply, self.program.duals[active.first_row..][..axes].iter().map(|dual| -dual)))
    }
}
