//! Numbers values by a key.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use ahash::{AHashMap, RandomState};

/// Replicas share one allocation, so the key is worked out once for each address.
pub struct ByValue<K> {
    last: (usize, u32),
    by_address: AHashMap<usize, u32>,
    by_key: AHashMap<K, u32>,
}

impl<K> Default for ByValue<K> {
    fn default() -> Self {
        Self { last: (0, 0), by_address: AHashMap::new(), by_key: AHashMap::new() }
    }
}

impl<K: Hash + Eq> ByValue<K> {
    pub fn id<'s, T>(&mut self, value: &'s Arc<T>, key: impl FnOnce(&'s T) -> K) -> u32 {
        let address = Arc::as_ptr(value).addr();
        if self.last.0 != address {
            let next = self.by_key.len() as u32;
            let id = self.by_address.entry(address).or_insert_with(|| *self.by_key.entry(key(value)).or_insert(next));
            self.last = (address, *id);
        }
        self.last.1
    }
}

/// A large key with its hash, which can then be worked out on another thread, and only once as a map grows.
#[derive(PartialEq, Eq)]
pub struct Hashed<'s, T> {
    hash: u64,
    value: &'s T,
}

impl<'s, T: Hash> Hashed<'s, T> {
    pub fn new(value: &'s T) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { hash: HASHER.hash_one(value), value }
    }
}

impl<T> Hash for Hashed<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}
