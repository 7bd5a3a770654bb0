//! Which object stands for each allocation, as the swaps of one run move them about.

/// For each allocation, the one whose object it has taken. It is empty until the first swap.
#[derive(Clone, Default)]
pub(crate) struct Arrangement(Vec<u32>);

impl Arrangement {
    #[inline]
    pub fn is_initial(&self) -> bool {
        self.0.is_empty()
    }

    /// The allocation that had this one's object at the start of the run.
    #[inline]
    pub fn source(&self, allocation: usize) -> usize {
        self.0.get(allocation).map_or(allocation, |&it| it as usize)
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.0.extend(self.0.len() as u32..=a.max(b) as u32);
        self.0.swap(a, b);
    }

    /// Each allocation that has another's object, with that other.
    pub fn moves(&self) -> impl Iterator<Item = (usize, usize)> {
        let all = (0..self.0.len()).map(|allocation| (allocation, self.source(allocation)));
        all.filter(|(allocation, source)| allocation != source)
    }
}
