//! Many short lists in two allocations.

use std::ops::Index;

/// One list of numbers for each key below a bound.
#[derive(Clone, Debug, Default)]
pub struct Lists {
    starts: Vec<usize>,
    items: Vec<usize>,
}

impl Lists {
    /// Groups `(key, item)` pairs by key. Each list keeps the order of its pairs.
    pub fn new(keys: usize, pairs: impl Iterator<Item = (usize, usize)> + Clone) -> Self {
        let mut starts = vec![0; keys + 1];
        for (key, _) in pairs.clone() {
            starts[key + 1] += 1;
        }
        for key in 0..keys {
            starts[key + 1] += starts[key];
        }
        let mut next = starts.clone();
        let mut items = vec![0; starts[keys]];
        for (key, item) in pairs {
            items[next[key]] = item;
            next[key] += 1;
        }
        Self { starts, items }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    /// Sorts every list.
    pub fn sort_each_by_key(&mut self, key: impl Fn(usize) -> usize) {
        for bounds in self.starts.windows(2) {
            self.items[bounds[0]..bounds[1]].sort_unstable_by_key(|&item| key(item));
        }
    }

    /// Reads the lists as a graph's successors and orders its vertices so that edges point
    /// forwards, but for at least one on each cycle.
    pub fn topological_order(&self) -> Vec<usize> {
        let mut waiting = vec![0usize; self.len()];
        for &item in &self.items {
            waiting[item] += 1;
        }
        let mut placed: Vec<bool> = waiting.iter().map(|&count| count == 0).collect();
        let mut order: Vec<usize> = (0..self.len()).filter(|&v| placed[v]).collect();
        let mut earliest = 0;
        for next in 0..self.len() {
            if next == order.len() {
                // All that is left waits on a cycle: open it at the lowest vertex.
                while placed[earliest] {
                    earliest += 1;
                }
                placed[earliest] = true;
                order.push(earliest);
            }
            for &successor in &self[order[next]] {
                waiting[successor] -= 1;
                if waiting[successor] == 0 && !std::mem::replace(&mut placed[successor], true) {
                    order.push(successor);
                }
            }
        }
        order
    }
}

impl Index<usize> for Lists {
    type Output = [usize];

    fn index(&self, key: usize) -> &[usize] {
        &self.items[self.starts[key]..self.starts[key + 1]]
    }
}
