//! Sources with random mistakes. Each is refused at a place, or gives a kernel that the verifier accepts.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::{lower, module};
use crate::verify;

/// A space parts its tokens.
const SOURCE: &str = "
    struct S { a : vec2<u32> , b : array<u32,2> }
    const C = array ( 1 , 2 ) ; override N = 2u ;
    var<workgroup> tile : array<u32,N> ; var<workgroup> count : atomic<u32> ;
    fn f ( p : ptr<function,S> , k : u32 ) -> u32 { if k > N { return k ; } p .a .x += k ; return p .b [ 1 ] ; } ##
    var s = S ( vec2 ( one , 1 ) , C ) ; const c = false && C [ 1 ] == 2 ; let m = mat2x2 ( 1 , 2 , 3 , 4 ) * 0.5 ;
    loop {
        let k = atomicAdd ( & count , 1 ) ;
        switch k { case 0 , 1 { continue ; } default { tile [ k % N ] = f ( & s , k ) << 1 ; break ; } }
        continuing { y [ k ] = u32 ( m [ 0 ] .y ) / 2 ; break if c || f ( & s , 1 ) > k ; }
    }";

#[test]
fn a_mistake_is_an_error_and_never_a_panic() {
    let tokens: Vec<&str> = SOURCE.split_whitespace().collect();
    let is_word = |token: &str| token.starts_with(char::is_alphanumeric);
    let (mut random, mut accepted) = (SmallRng::seed_from_u64(1), 0);
    for _ in 0..1000 {
        let (mut mutant, at) = (tokens.clone(), random.random_range(0..tokens.len()));
        let alike = tokens
            .iter()
            .filter(|it| is_word(it) == is_word(tokens[at]));
        let other = alike.collect::<Vec<_>>().choose(&mut random).copied();
        mutant[at] = other.filter(|_| random.random_bool(0.9)).unwrap_or(&"");
        let source = module(&mutant.join(" "));
        match lower(&source, &[]) {
            Ok(kernel) => accepted += verify(&kernel).map(|()| 1).unwrap(),
            Err(error) => assert!(error.render("test", &source).contains('^'), "{source}"),
        }
    }
    assert!((50..500).contains(&accepted), "{accepted} were accepted");
}
