//! Connected components.

use podpack_encoder::DisjointSets;

/// For each of `size` elements, the least element that a chain of these sets links it to.
pub(crate) fn connected(size: usize, sets: impl Iterator<Item = impl IntoIterator<Item = usize>>) -> Vec<usize> {
    let mut components = DisjointSets::new(size);
    for set in sets {
        let mut first = None;
        set.into_iter().for_each(|element| components.unite(*first.get_or_insert(element), element));
    }
    (0..size).map(|element| components.find(element)).collect()
}
