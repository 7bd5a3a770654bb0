//! Finds the repeats in a sequence of stages, so that they are compiled once, as loops.

/// `period` items from `start`, repeated `turns` times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Repeat {
    pub start: usize,
    pub period: usize,
    pub turns: usize,
}

/// Covers `items` with repeats. `None` stands for an item that may not be in a loop.
pub(crate) fn roll<T: PartialEq>(items: &[Option<T>], longest_period: usize) -> Vec<Repeat> {
    let mut repeats: Vec<Repeat> = Vec::new();
    let mut start = 0;
    while start < items.len() {
        let rest = &items[start..];
        let mut best = Repeat {
            start,
            period: 1,
            turns: 1,
        };
        for period in 1..=longest_period.min(rest.len() / 2) {
            if best.period * best.turns + best.period > rest.len() {
                break;
            }
            let equal = rest
                .iter()
                .zip(&rest[period..])
                .take_while(|(a, b)| a.is_some() && a == b)
                .count();
            let turns = 1 + equal / period;
            // A loop that saves only one stage is not worth its counter.
            if period * (turns - 1) > (best.period * (best.turns - 1)).max(1) {
                best = Repeat {
                    start,
                    period,
                    turns,
                };
            }
        }
        start += best.period * best.turns;
        match repeats.last_mut() {
            Some(last) if last.turns == 1 && best.turns == 1 => last.period += 1,
            _ => repeats.push(best),
        }
    }
    repeats
}

#[cfg(test)]
mod tests {
    use super::roll;

    fn rolled(text: &str) -> String {
        let items: Vec<_> = text
            .chars()
            .map(|item| (item != '!').then_some(item))
            .collect();
        let parts = roll(&items, 8)
            .into_iter()
            .map(|at| format!("{}×{}", &text[at.start..][..at.period], at.turns));
        parts.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn repeats_become_loops() {
        assert_eq!(rolled("xyabababaz"), "xy×1 ab×3 az×1");
        assert_eq!(rolled("aabaabaab"), "aab×3");
        assert_eq!(rolled("aab"), "aab×1");
        assert_eq!(rolled("a!a!a!"), "a!a!a!×1");
    }
}
