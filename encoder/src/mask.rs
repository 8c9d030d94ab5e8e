//! A set of small integers. Operations work on whole words, which is some fifty times quicker than bit by bit.

use std::fmt;

use multiversion::multiversion;

/// Bits past the length it was made for are always clear, so words can be compared and counted whole.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Mask(Box<[u64]>);

impl Mask {
    pub fn none(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)].into())
    }

    pub fn all(len: usize) -> Self {
        Self::range(len, 0..len)
    }

    pub fn range(len: usize, members: std::ops::Range<usize>) -> Self {
        let below = |end: usize, word: usize| u64::MAX.unbounded_shr(64 - end.saturating_sub(word * 64).min(64) as u32);
        Self((0..len.div_ceil(64)).map(|word| below(members.end, word) & !below(members.start, word)).collect())
    }

    pub fn of(len: usize, members: impl IntoIterator<Item = usize>) -> Self {
        let mut mask = Self::none(len);
        members.into_iter().for_each(|member| mask.insert(member));
        mask
    }

    pub fn from_fn(len: usize, mut has: impl FnMut(usize) -> bool) -> Self {
        let mut mask = Self::none(len);
        for (index, word) in mask.words_mut().iter_mut().enumerate() {
            let start = index * 64;
            *word = (start..len.min(start + 64)).fold(0, |word, bit| word | u64::from(has(bit)) << (bit - start));
        }
        mask
    }

    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.0
    }

    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    #[inline]
    pub fn has(&self, bit: usize) -> bool {
        self.words()[bit / 64] >> (bit % 64) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, bit: usize) {
        self.words_mut()[bit / 64] |= 1 << (bit % 64);
    }

    #[inline]
    pub fn remove(&mut self, bit: usize) {
        self.words_mut()[bit / 64] &= !(1 << (bit % 64));
    }

    #[inline]
    pub fn copy_from(&mut self, other: &Self) {
        self.words_mut().copy_from_slice(other.words());
    }

    #[inline]
    pub fn and(&mut self, other: &Self) {
        and_words(self.words_mut(), other.words());
    }

    #[inline]
    pub fn or(&mut self, other: &Self) {
        or_words(self.words_mut(), other.words());
    }

    #[inline]
    pub fn and_not(&mut self, other: &Self) {
        and_not_words(self.words_mut(), other.words());
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.and(other);
        both
    }

    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        any_bit(self.words(), other.words(), |a, b| a & b)
    }

    #[inline]
    pub fn is_subset(&self, other: &Self) -> bool {
        !any_bit(self.words(), other.words(), |a, b| a & !b)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.words().iter().all(|word| *word == 0)
    }

    pub fn count(&self) -> usize {
        self.words().iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<usize> {
        self.ones().next()
    }

    /// The members, in ascending order.
    #[inline]
    pub fn ones(&self) -> impl Iterator<Item = usize> + Clone {
        bits_of(self.words().iter().copied())
    }

    /// The members from this word on, in ascending order.
    #[inline]
    pub fn ones_from_word(&self, word: usize) -> impl Iterator<Item = usize> + Clone {
        bits_of(self.words()[word..].iter().copied()).map(move |bit| 64 * word + bit)
    }

    /// The members that `other` has too, in ascending order.
    #[inline]
    pub fn shared_ones(&self, other: &Self) -> impl Iterator<Item = usize> + Clone {
        bits_of(self.words().iter().zip(other.words()).map(|(a, b)| a & b))
    }

    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for (index, word) in self.words_mut().iter_mut().enumerate() {
            for bit in bits_of(std::iter::once(*word)) {
                *word &= !(u64::from(!keep(index * 64 + bit)) << bit);
            }
        }
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.ones()).finish()
    }
}

#[inline]
fn bits_of(mut words: impl Iterator<Item = u64> + Clone) -> impl Iterator<Item = usize> + Clone {
    let (mut word, mut end) = (0u64, 0);
    std::iter::from_fn(move || {
        while word == 0 {
            word = words.next()?;
            end += 64;
        }
        let bit = word.trailing_zeros() as usize;
        word &= word - 1;
        Some(end - 64 + bit)
    })
}

/// Looks at eight words in one step, which the compiler does with vector instructions.
#[inline]
fn any_bit(left: &[u64], right: &[u64], combine: impl Fn(u64, u64) -> u64) -> bool {
    let any = |left: &[u64], right: &[u64]| left.iter().zip(right).fold(0, |bits, (a, b)| bits | combine(*a, *b)) != 0;
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<8>(), right[..left.len()].as_chunks::<8>());
    left.iter().zip(right).any(|(left, right)| any(left, right)) || any(left_rest, right_rest)
}

#[multiversion(targets("x86_64+avx2"))]
fn and_words(into: &mut [u64], other: &[u64]) {
    into.iter_mut().zip(other).for_each(|(a, b)| *a &= b);
}

#[multiversion(targets("x86_64+avx2"))]
fn or_words(into: &mut [u64], other: &[u64]) {
    into.iter_mut().zip(other).for_each(|(a, b)| *a |= b);
}

#[multiversion(targets("x86_64+avx2"))]
fn and_not_words(into: &mut [u64], other: &[u64]) {
    into.iter_mut().zip(other).for_each(|(a, b)| *a &= !b);
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn masks_agree_with_sets() {
        let mut random = fastrand::Rng::with_seed(7);
        for len in [0, 1, 63, 64, 65, 300, 700, 1024] {
            for density in [0, 3, 50, 100] {
                let mut draw = || (0..len).filter(|_| random.u32(..100) < density).collect::<BTreeSet<usize>>();
                let (left, right) = (draw(), draw());
                let [a, b] = [&left, &right].map(|set| Mask::from_fn(len, |bit| set.contains(&bit)));
                let after = |operation: fn(&mut Mask, &Mask)| {
                    let mut result = a.clone();
                    operation(&mut result, &b);
                    result.ones().collect::<BTreeSet<_>>()
                };
                assert_eq!(after(Mask::and), &left & &right);
                assert_eq!(after(Mask::or), &left | &right);
                assert_eq!(after(Mask::and_not), &left - &right);
                assert_eq!(after(|a, b| a.retain(|bit| b.has(bit))), &left & &right);
                assert_eq!(a.shared_ones(&b).collect::<BTreeSet<_>>(), &left & &right);
                assert!(a.ones_from_word(len / 128).eq(left.range(len / 128 * 64..).copied()));
                assert_eq!(a.intersects(&b), !left.is_disjoint(&right));
                assert_eq!(a.is_subset(&b), left.is_subset(&right));
                assert_eq!((a.count(), a.first()), (left.len(), left.first().copied()));
                assert!(
                    Mask::all(len).ones().eq(0..len) && Mask::range(len, len / 3..len / 2).ones().eq(len / 3..len / 2)
                );
            }
        }
    }
}
