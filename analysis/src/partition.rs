//! Connected components.

/// For each of `size` elements, the least element that a chain of these sets links it to.
pub(crate) fn connected(size: usize, sets: impl Iterator<Item = impl IntoIterator<Item = usize>>) -> Vec<usize> {
    let mut parents: Vec<usize> = (0..size).collect();
    for set in sets {
        let mut joined: Option<usize> = None;
        for element in set {
            let own = root(&mut parents, element);
            let other = joined.unwrap_or(own);
            parents[own.max(other)] = own.min(other);
            joined = Some(own.min(other));
        }
    }
    (0..size).map(|element| root(&mut parents, element)).collect()
}

fn root(parents: &mut [usize], mut element: usize) -> usize {
    while parents[element] != element {
        parents[element] = parents[parents[element]];
        element = parents[element];
    }
    element
}
