//! The LP relaxation of a multidimensional knapsack, by the dual simplex method. It has few rows, and is solved for
//! every bin type in every round, which would be far too slow through HiGHS.
//!
//! Any prices `y >= 0` of the rows bound it by `y·room + Σ most·max(0, value − y·size)`. That formula is what is
//! returned, so an early or inexact stop only loosens the answer.

use crate::tuning::MOST_PIVOTS;

/// Every row's room is 1.
#[derive(Default)]
pub struct Knapsack {
    rows: usize,
    /// One size for each row of each item.
    sizes: Vec<f64>,
    values: Vec<f64>,
    most: Vec<f64>,
    pub prices: Vec<f64>,
    /// How much of each item the last solution takes. After an early stop, they may not fit.
    pub amounts: Vec<f64>,
}

const EPSILON: f64 = 1e-9;

impl Knapsack {
    pub fn reset(&mut self, rows: usize) {
        self.rows = rows;
        self.sizes.clear();
        self.values.clear();
        self.most.clear();
    }

    pub fn add(&mut self, value: f64, most: f64, sizes: impl Iterator<Item = f64>) {
        self.values.push(value);
        self.most.push(most);
        self.sizes.extend(sizes);
    }

    fn along(&self, direction: &[f64], item: usize) -> f64 {
        direction.iter().zip(&self.sizes[item * self.rows..]).map(|(a, b)| a * b).sum()
    }

    /// What one of an item is worth beyond the room that it takes.
    pub fn surplus(&self, item: usize) -> f64 {
        self.values[item] - self.along(&self.prices, item)
    }

    /// Stops as soon as the bound is known to be at most `enough`.
    pub fn bound(&mut self, enough: f64) -> f64 {
        let (rows, items) = (self.rows, self.values.len());
        // The rows' slacks follow the items as variables, and start as the basis with every item taken in full.
        let mut basis: Vec<usize> = (items..items + rows).collect();
        let mut inverse: Vec<f64> = (0..rows * rows).map(|at| f64::from(at / rows == at % rows)).collect();
        let mut surplus: Vec<f64> = self.values.iter().copied().chain((0..rows).map(|_| 0.0)).collect();
        let mut taken: Vec<bool> = surplus.iter().map(|value| *value > 0.0).collect();
        let mut free = vec![1.0; rows];
        let mut slopes = vec![0.0; items + rows];
        let mut turning = Vec::new();
        (0..items).filter(|&item| taken[item]).for_each(|item| self.charge(&mut free, item, 1.0));
        self.prices = vec![0.0; rows];
        let level = |inverse: &[f64], free: &[f64], row: usize| -> f64 {
            inverse[row * rows..][..rows].iter().zip(free).map(|(a, b)| a * b).sum()
        };
        for _ in 0..MOST_PIVOTS {
            let excess = |row: usize| {
                let level = level(&inverse, &free, row);
                level.min(0.0) + (level - self.most.get(basis[row]).unwrap_or(&f64::MAX)).max(0.0)
            };
            let worst = (0..rows).map(|row| (row, excess(row))).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
            let Some((row, excess)) = worst.filter(|(_, excess)| excess.abs() > EPSILON) else { break };
            let direction: Vec<f64> =
                inverse[row * rows..][..rows].iter().map(|entry| -excess.signum() * entry).collect();
            turning.clear();
            for (at, slope) in slopes.iter_mut().enumerate() {
                *slope = if at < items { self.along(&direction, at) } else { direction[at - items] };
                if if taken[at] { *slope > EPSILON } else { *slope < -EPSILON } && !basis.contains(&at) {
                    turning.push(((surplus[at] / *slope).max(0.0), at));
                }
            }
            turning.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            // Prices move on past every item that merely flips between none and all.
            let mut remaining = excess.abs();
            let stops = |&(_, at): &(f64, usize)| {
                remaining -= slopes[at].abs() * self.most.get(at).unwrap_or(&f64::INFINITY);
                remaining <= EPSILON
            };
            let Some(stop) = turning.iter().position(stops) else { break };
            let (step, entering) = turning[stop];
            for &(_, at) in &turning[..stop] {
                self.charge(&mut free, at, if taken[at] { -1.0 } else { 1.0 });
                taken[at] = !taken[at];
            }
            if std::mem::take(&mut taken[entering]) {
                self.charge(&mut free, entering, -1.0);
            }
            if excess > 0.0 {
                taken[basis[row]] = true;
                self.charge(&mut free, basis[row], 1.0);
            }
            surplus.iter_mut().zip(&slopes).for_each(|(surplus, slope)| *surplus -= step * slope);
            self.prices.iter_mut().zip(&direction).for_each(|(price, along)| *price = (*price + step * along).max(0.0));
            self.pivot(&mut inverse, row, entering);
            basis[row] = entering;
            let gains: f64 = surplus.iter().zip(&self.most).map(|(surplus, most)| surplus.max(0.0) * most).sum();
            if self.prices.iter().sum::<f64>() + gains <= enough {
                break;
            }
        }
        self.amounts.clear();
        self.amounts.extend(self.most.iter().zip(&taken).map(|(most, &taken)| most * f64::from(taken)));
        for (row, &item) in basis.iter().enumerate().filter(|it| *it.1 < items) {
            self.amounts[item] = level(&inverse, &free, row).clamp(0.0, self.most[item]);
        }
        self.prices.iter().sum::<f64>()
            + (0..items).map(|item| self.surplus(item).max(0.0) * self.most[item]).sum::<f64>()
    }

    fn charge(&self, free: &mut [f64], item: usize, times: f64) {
        free.iter_mut()
            .zip(&self.sizes[item * self.rows..])
            .for_each(|(free, size)| *free -= size * self.most[item] * times);
    }

    fn pivot(&self, inverse: &mut [f64], row: usize, entering: usize) {
        let slack = entering.checked_sub(self.values.len());
        let entry = |line: &[f64]| slack.map_or_else(|| self.along(line, entering), |slack| line[slack]);
        let column: Vec<f64> = inverse.chunks(self.rows).map(entry).collect();
        let scaled: Vec<f64> =
            inverse[row * self.rows..][..self.rows].iter().map(|entry| entry / column[row]).collect();
        for (at, line) in inverse.chunks_mut(self.rows).enumerate() {
            for (entry, scaled) in line.iter_mut().zip(&scaled) {
                *entry = if at == row { *scaled } else { *entry - column[at] * scaled };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear_program::LinearProgram;
    use crate::stop::Stop;

    #[test]
    fn the_bound_is_the_optimum_that_highs_finds() {
        let mut random = fastrand::Rng::with_seed(3);
        for case in 0..200 {
            let (rows, mut knapsack, mut program) = (1 + case % 5, Knapsack::default(), LinearProgram::new());
            knapsack.reset(rows);
            program.add_rows(&vec![(f64::NEG_INFINITY, 1.0, Vec::new()); rows]);
            for _ in 0..random.usize(1..60) {
                let sizes: Vec<f64> = (0..rows).map(|_| f64::from(random.u8(..8)) / 20.0).collect();
                let (value, most) = (f64::from(random.u8(1..10)), f64::from(random.u8(1..4)));
                program.add_columns(&[(-value, most, sizes.iter().copied().enumerate().collect())]);
                knapsack.add(value, most, sizes.into_iter());
            }
            assert!(program.solve(true, Stop::default()));
            assert!((knapsack.bound(0.0) + program.objective).abs() < 1e-6, "case {case}");
        }
    }
}
