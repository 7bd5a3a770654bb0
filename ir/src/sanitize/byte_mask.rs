//! A set of bytes, with a bit for each.

use std::ops::Range;

/// Which bytes of some memory have been written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByteMask(Vec<u64>);

/// Each word that a range touches, with the range's bits in it.
#[inline]
fn words(Range { start, end }: Range<u64>) -> impl Iterator<Item = (usize, u64)> {
    let last = if start < end { end.div_ceil(64) } else { 0 };
    (start / 64..last).map(move |word| {
        let from = u64::MAX << start.saturating_sub(word * 64);
        let until = u64::MAX >> (word * 64 + 64).saturating_sub(end);
        (word as usize, from & until)
    })
}

impl ByteMask {
    /// None of `len` bytes.
    pub fn new(len: u64) -> Self {
        Self(vec![0; len.div_ceil(64) as usize])
    }

    /// Adds some bytes.
    #[inline]
    pub fn insert(&mut self, bytes: Range<u64>) {
        words(bytes).for_each(|(word, bits)| self.0[word] |= bits);
    }

    /// Takes some bytes out.
    pub fn remove(&mut self, bytes: Range<u64>) {
        words(bytes).for_each(|(word, bits)| self.0[word] &= !bits);
    }

    /// Whether it has all of some bytes.
    #[inline]
    pub fn contains(&self, bytes: Range<u64>) -> bool {
        self.find(bytes, false).is_none()
    }

    /// The runs among some bytes that it lacks.
    pub fn gaps(&self, Range { mut start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let first = self.find(start..end, false)?;
            start = self.find(first..end, true).unwrap_or(end);
            Some(first..start)
        })
    }

    #[inline]
    fn find(&self, bytes: Range<u64>, is_member: bool) -> Option<u64> {
        words(bytes).find_map(|(word, bits)| {
            let found = bits
                & if is_member {
                    self.0[word]
                } else {
                    !self.0[word]
                };
            (found != 0).then(|| word as u64 * 64 + u64::from(found.trailing_zeros()))
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::SmallRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_list_of_flags() {
        let (mut random, mut mask) = (SmallRng::seed_from_u64(1), ByteMask::new(200));
        let mut flags = [false; 200];
        for _ in 0..2000 {
            let start = random.random_range(0..=200);
            let (end, is_member) = (random.random_range(start..=200), random.random());
            let lacking = (start..end).filter(|&at| !flags[at as usize]);
            assert!(mask.gaps(start..end).flatten().eq(lacking.clone()));
            assert_eq!(mask.contains(start..end), lacking.count() == 0);
            flags[start as usize..end as usize].fill(is_member);
            match is_member {
                true => mask.insert(start..end),
                false => mask.remove(start..end),
            }
        }
    }
}
