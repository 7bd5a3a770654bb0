//! Puts each declaration after those that it names. WGSL allows any order, but no cycle.

use crate::{
    Result,
    diagnostic::{bail, ensure},
    syntax::{Declaration, Kind, Syntax},
};

/// Sorts the declarations, and returns the new index of the one that declares each symbol.
pub(super) fn sort(syntax: &mut Syntax) -> Result<Vec<Option<usize>>> {
    let mut scope = vec![None; syntax.symbols.len()];
    for (index, Declaration { name, kind, .. }) in syntax.declarations.iter().enumerate() {
        let earlier = scope[name.symbol.0 as usize].replace(index);
        let is_new = earlier.is_none() || matches!(kind, Kind::Assertion(_));
        let text = &syntax[name.symbol];
        ensure!(is_new, name.span, "`{text}` is already declared");
    }
    let ranks = ranks(syntax, &scope)?;
    let mut ranked: Vec<_> = ranks.iter().zip(syntax.declarations.drain(..)).collect();
    ranked.sort_unstable_by_key(|pair| pair.0);
    syntax.declarations = ranked.into_iter().map(|pair| pair.1).collect();
    Ok(scope.into_iter().map(|index| ranks[index?]).collect())
}

/// Each declaration's place in a depth-first order.
fn ranks(syntax: &Syntax, scope: &[Option<usize>]) -> Result<Vec<Option<usize>>> {
    let all = &syntax.declarations;
    let (mut ranks, mut is_entered) = (vec![None; all.len()], vec![false; all.len()]);
    let (mut path, mut next) = (Vec::new(), 0..);
    for root in 0..all.len() {
        if !std::mem::replace(&mut is_entered[root], true) {
            path.push((root, all[root].mentions.iter()));
        }
        while let Some((index, mentions)) = path.last_mut() {
            let Some(mention) = mentions.next() else {
                ranks[*index] = next.next();
                path.pop();
                continue;
            };
            let Some(named) = scope[mention.symbol.0 as usize] else {
                continue;
            };
            if !std::mem::replace(&mut is_entered[named], true) {
                path.push((named, all[named].mentions.iter()));
            } else if ranks[named].is_none() {
                let name = &syntax[mention.symbol];
                bail!(
                    mention.span,
                    "`{name}` depends on itself, and WGSL has no recursion"
                );
            }
        }
    }
    Ok(ranks)
}
