//! The choices that change which plans are valid, and so are shared by the solver and the validators.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PreferencePolicy {
    #[default]
    Respect,
    /// Preferred terms and `ScheduleAnyway` spreads are left out from the start.
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MinValuesPolicy {
    #[default]
    Strict,
    BestEffort,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub preferences: PreferencePolicy,
    pub min_values: MinValuesPolicy,
    /// The most of the new spot CPU, as a fraction, that one type in one zone may hold. One node is always allowed.
    pub max_spot_share: Option<f64>,
    /// A repack moves no pod onto spot that does not run on spot already.
    pub keep_spot_share: bool,
    /// The most that a node's alternatives may cost, as a multiple of its own price; `None` for the default.
    pub max_price_ratio: Option<f64>,
}

impl Settings {
    /// Admits the next size up, which is what is most likely to be had when a type is sold out.
    pub const DEFAULT_PRICE_RATIO: f64 = 2.0;
}

#[derive(Clone, Debug)]
pub struct RepackSettings {
    /// The most running pods to move.
    pub max_moves: Option<usize>,
    /// The fraction of the cluster's cost below which a saving is not worth any move.
    pub min_saving: f64,
}

impl Default for RepackSettings {
    fn default() -> Self {
        Self { max_moves: None, min_saving: 0.01 }
    }
}
