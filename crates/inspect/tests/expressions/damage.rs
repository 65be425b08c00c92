//! Quick, seeded relatives of the target in `fuzz/`: neither an expression nor damaged DWARF may cause a panic.

use std::sync::Arc;

use warpglass_inspect::{Expression, ModuleSymbols};

use super::{Stop, TYPES, among_types};

const ATOMS: &str = "out rows view p p.next flags.level tile cube dynamic raw narrow->h narrow->tiny colour quad \
    text half %r1 %rd1 threadIdx 0 1 -1 64 INT_MIN ~0ull 1e300 NAN 'a' nullptr";
const INFIXES: &str = "+ - * / % << >> & | ^ && || == < >= @";
const PREFIXES: &str = "- ~ ! * & sizeof (int) (char) (bool) (__int128) (__half) (float) (float*) (Particle*) \
    (void) (int2) (char(*)[18446744073709551615u])";
const POSTFIXES: &str = ".x .next ->pos .data .__x [0] [-1] [~0ull>>1] @3 @1000000";
const LOOSE: &str = "( ) [ ] ? : , < > :: % ' \\ . é 0x 1e const unsigned static_cast isnan(";

fn pick<'a>(random: &mut fastrand::Rng, words: &'a str) -> &'a str {
    random.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn expression(random: &mut fastrand::Rng, depth: u32) -> String {
    if depth == 0 {
        return pick(random, ATOMS).to_owned();
    }
    let [first, second] = [depth - 1, random.u32(..depth)].map(|depth| expression(random, depth));
    match random.u8(..10) {
        0..3 => format!("({first} {} {second})", pick(random, INFIXES)),
        3..5 => format!("({} {first})", pick(random, PREFIXES)),
        5..7 => format!("({first}{})", pick(random, POSTFIXES)),
        7 => format!("({first} ? {second} : {})", pick(random, ATOMS)),
        8 => format!("max({first}, abs({second}))"),
        _ => format!("{first}{}{}", pick(random, LOOSE), pick(random, LOOSE)),
    }
}

/// Whether it has a value.
fn use_in_every_way(stop: &Stop, text: &str) -> bool {
    let Ok(bound) = Expression::parse(text).and_then(|expression| expression.bind(&stop.scope)) else { return false };
    drop(bound.holds(&stop.thread));
    stop.scope.name_through(text, u64::MAX - 5, 16, &stop.thread);
    let Ok(value) = bound.evaluate(&stop.thread) else { return false };
    assert!(!value.summary(&stop.thread).contains('\n'), "{text}");
    value.render(&stop.thread);
    value.children(&stop.thread);
    value.show_bytes(&[0xff; 5]);
    value.is_non_finite_in(&[0x7f; 24]);
    true
}

#[test]
fn any_expression_gives_a_value_or_an_error() {
    let [stop, _] = among_types();
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..6000).map(|round| expression(&mut random, 1 + round % 3));
    let values = texts.filter(|text| use_in_every_way(&stop, text)).count();
    assert!((600..5000).contains(&values), "{values} had a value: the expressions test too little");
}

#[test]
fn damaged_dwarf_loses_variables_at_worst() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut values = 0;
    for (mut stop, text) in among_types().into_iter().zip(TYPES.ptx) {
        let lines: Vec<&str> = text.lines().collect();
        let is_number = |&index: &usize| lines[index].starts_with(".b") && !lines[index].contains([',', '$', '_']);
        let numbers: Vec<usize> = (0..lines.len()).filter(is_number).collect();
        for _ in 0..100 {
            let mut damaged = lines.clone();
            for _ in 0..3 {
                let at = *random.choice(&numbers).unwrap();
                let mut others = std::iter::repeat_with(|| lines[*random.choice(&numbers).unwrap()]);
                damaged[at] = others.find(|other| other[..3] == lines[at][..3]).unwrap();
            }
            let module = Arc::new(ptx::Module::parse(damaged.join("\n")).unwrap());
            stop.scope = ModuleSymbols::new(&module).scope("types", stop.ptx_line, 0);
            stop.scope.pointers(&stop.thread);
            let names = [stop.scope.variables(), stop.scope.globals()].concat();
            values += names.iter().filter(|name| use_in_every_way(&stop, name)).count();
        }
    }
    assert!((500..5000).contains(&values), "{values} had a value: the damage tests too little");
}
