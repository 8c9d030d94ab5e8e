//! Money, as an integer.

/// The average month, as cloud price lists count it.
pub const HOURS_A_MONTH: f64 = 730.0;

/// Billionths of a dollar an hour: fine enough for a reservation, which costs a ten-millionth of on-demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Price(pub i64);

impl Price {
    const PER_DOLLAR: f64 = 1e9;

    pub fn from_dollars(dollars: f64) -> Self {
        Self((dollars * Self::PER_DOLLAR).round() as i64)
    }

    pub fn dollars(self) -> f64 {
        self.0 as f64 / Self::PER_DOLLAR
    }
}

impl std::iter::Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        Self(prices.fold(0, |total, price| total.saturating_add(price.0)))
    }
}
