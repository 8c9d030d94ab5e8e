//! The direct integer program: a row of slots, each of which chooses one bin type or none, and how many of each item.

use serde::{Deserialize, Serialize};

use super::packing::{Bin, Packing};

/// An integer from 0 to `most`.
#[derive(Serialize)]
pub struct Variable {
    pub most: i64,
    pub cost: i64,
    /// Its value in the first-fit solution, from which the search starts.
    pub start: i64,
}

#[derive(Serialize)]
pub struct Row {
    pub terms: Vec<(usize, i64)>,
    pub least: Option<i64>,
    pub most: i64,
}

#[derive(Default, Serialize)]
pub struct Program {
    pub variables: Vec<Variable>,
    pub rows: Vec<Row>,
}

#[derive(Deserialize)]
pub struct Answer {
    /// `None` if the search found no solution.
    pub values: Option<Vec<i64>>,
    pub seconds: f64,
}

pub struct SlotProgram {
    pub program: Program,
    /// A slot's variables are one for each bin type, then one for each item.
    bin_types: usize,
    width: usize,
}

impl SlotProgram {
    pub fn new(packing: &Packing, start: &[Bin]) -> Self {
        let Packing { items, bin_types } = packing;
        let pods = items.iter().map(|item| item.pods.len()).sum();
        // Room for a solution of more and smaller nodes than first fit's; every further slot slows the search.
        let slots = (start.len() + start.len() / 2 + 4).min(pods);
        let width = bin_types.len() + items.len();
        let mut program = Program::default();
        for slot in 0..slots {
            program.add_slot(packing, start.get(slot));
        }
        for (index, item) in items.iter().enumerate() {
            let terms = (0..slots).map(|slot| (slot * width + bin_types.len() + index, 1)).collect();
            program.rows.push(Row { terms, least: Some(item.pods.len() as i64), most: item.pods.len() as i64 });
        }
        Self { program, bin_types: bin_types.len(), width }
    }

    pub fn bins(&self, values: &[i64]) -> Vec<Bin> {
        let bin = |slot: &[i64]| {
            let (chosen, counts) = slot.split_at(self.bin_types);
            let bin_type = chosen.iter().position(|chosen| *chosen == 1)?;
            let counts: Vec<_> = counts.iter().map(|count| *count as usize).collect();
            counts.iter().any(|count| *count > 0).then_some(Bin { bin_type, counts })
        };
        values.chunks(self.width).filter_map(bin).collect()
    }
}

impl Program {
    fn add_slot(&mut self, packing: &Packing, start: Option<&Bin>) {
        const BILLIONTHS_PER_UNIT: i64 = 1000;
        let first_type = self.variables.len();
        let first_item = first_type + packing.bin_types.len();
        let types = || (first_type..).zip(&packing.bin_types);
        let items = || (first_item..).zip(&packing.items);
        self.variables.extend(types().map(|(variable, kind)| Variable {
            most: 1,
            cost: kind.price.0 / BILLIONTHS_PER_UNIT,
            start: start.is_some_and(|bin| bin.bin_type == variable - first_type).into(),
        }));
        self.variables.extend(items().map(|(variable, item)| Variable {
            most: item.pods.len() as i64,
            cost: 0,
            start: start.map_or(0, |bin| bin.counts[variable - first_item] as i64),
        }));

        let mut at_most = |most, terms| self.rows.push(Row { terms, least: None, most });
        at_most(1, types().map(|(variable, _)| (variable, 1)).collect());
        for axis in 0..packing.items[0].size.len() {
            let load = items().map(|(variable, item)| (variable, item.size[axis]));
            at_most(0, load.chain(types().map(|(variable, kind)| (variable, -kind.room[axis]))).collect());
        }
        for (index, (variable, item)) in items().enumerate() {
            // Where a type is merely too small, the rows above already keep the item off it.
            if packing.bin_types.iter().any(|kind| !kind.takes[index] && kind.holds(&item.size)) {
                let allowed = types().filter(|(_, kind)| kind.takes[index]);
                let terms = allowed.map(|(chosen, _)| (chosen, -(item.pods.len() as i64)));
                at_most(0, terms.chain([(variable, 1)]).collect());
            }
        }
    }
}
