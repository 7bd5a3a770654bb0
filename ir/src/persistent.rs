//! A map that is copied in constant time, for what a walk knows of each variable on each path.

use std::rc::Rc;

const CHILDREN: usize = 4;

/// A map from small integers. Copies share what neither has changed, so a branch costs only what it assigns.
#[derive(Debug)]
pub(crate) struct PersistentMap<T>(Option<Rc<Node<T>>>);

/// A node of a trie, whose key is spelt by the path to it.
#[derive(Debug)]
struct Node<T> {
    entry: Option<(usize, Rc<T>)>,
    children: [PersistentMap<T>; CHILDREN],
}

impl<T> Default for PersistentMap<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Clone for PersistentMap<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for Node<T> {
    fn clone(&self) -> Self {
        Self {
            entry: self.entry.clone(),
            children: self.children.clone(),
        }
    }
}

/// The child to take at each step from the root to a key.
fn digits(mut key: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let rest = key.checked_sub(1)?;
        key = rest / CHILDREN;
        Some(rest % CHILDREN)
    })
}

impl<T> PersistentMap<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: usize) -> Option<&T> {
        let root = self.0.as_ref()?;
        let node = digits(key).try_fold(root, |node, digit| node.children[digit].0.as_ref())?;
        node.entry.as_ref().map(|entry| &*entry.1)
    }

    pub fn insert(&mut self, key: usize, value: T) {
        let node = digits(key).fold(self.own(), |node, digit| node.children[digit].own());
        node.entry = Some((key, Rc::new(value)));
    }

    fn own(&mut self) -> &mut Node<T> {
        Rc::make_mut(self.0.get_or_insert_with(|| {
            Rc::new(Node {
                entry: None,
                children: Default::default(),
            })
        }))
    }

    pub fn keys(&self) -> Vec<usize> {
        self.differences(&Self::default())
    }

    /// The keys that either map has been given since one was copied from the other, or both from a third.
    pub fn differences(&self, other: &Self) -> Vec<usize> {
        let mut keys = Vec::new();
        compare([self.0.as_deref(), other.0.as_deref()], &mut keys);
        keys
    }

    /// Joins the values of each key that the maps share and disagree on. There is no result if there are no maps.
    ///
    /// Each map is compared only with the one before it, so many exits from one block cost what lies between them.
    pub fn join_all(
        maps: impl IntoIterator<Item = Self>,
        mut join: impl FnMut(&T, &T) -> T,
    ) -> Option<Self> {
        let mut maps = maps.into_iter();
        let mut previous = maps.next()?;
        let mut all = previous.clone();
        for next in maps {
            for key in previous.differences(&next) {
                if let (Some(ours), Some(theirs)) = (all.get(key), next.get(key)) {
                    all.insert(key, join(ours, theirs));
                }
            }
            previous = next;
        }
        Some(all)
    }
}

fn compare<T>(nodes: [Option<&Node<T>>; 2], keys: &mut Vec<usize>) {
    let [ours, theirs] = nodes.map(|node| node.map(std::ptr::from_ref));
    if ours == theirs {
        return;
    }
    match nodes.map(|node| node?.entry.as_ref()) {
        [Some(ours), Some(theirs)] if Rc::ptr_eq(&ours.1, &theirs.1) => {}
        [ours, theirs] => keys.extend(ours.or(theirs).map(|entry| entry.0)),
    }
    for digit in 0..CHILDREN {
        compare(nodes.map(|node| node?.children[digit].0.as_deref()), keys);
    }
}

#[cfg(test)]
mod tests {
    use super::PersistentMap;

    #[test]
    fn copies_keep_their_own_values_and_know_where_they_differ() {
        let mut ours = PersistentMap::default();
        (0..500).for_each(|key| ours.insert(2 * key, key));
        let mut theirs = ours.clone();
        ours.insert(0, 7);
        theirs.insert(998, 8);
        theirs.insert(333, 9);
        assert_eq!([ours.get(0), theirs.get(0)], [Some(&7), Some(&0)]);
        assert_eq!([ours.get(333), theirs.get(333)], [None, Some(&9)]);
        assert!((1..500).all(|key| ours.get(2 * key) == Some(&key)));

        let mut keys = ours.differences(&theirs);
        keys.sort_unstable();
        assert_eq!(keys, [0, 333, 998]);

        let joined = PersistentMap::join_all([ours, theirs], |a, b| a + b).unwrap();
        assert_eq!(
            [0, 2, 998].map(|key| joined.get(key)),
            [Some(&7), Some(&1), Some(&507)]
        );
    }
}
