//! Seeded damage to all that cloudup reads, other than the text of manifests.
//! `CLOUDUP_FUZZ_CASES` runs more cases of each.

mod commands;
mod values;
mod writers;

use std::env;

use fastrand::Rng;
use serde_json::{Value, json};

/// No piece names a host, so no damage can send a request elsewhere.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\t", "\n", "\r", "\u{8}", "\u{c}", "\u{1b}[2J", "\u{7f}", "\u{85}", "\u{2028}", "\u{feff}", "é", "İ", "𝔘",
    "/", "//", "..", ".", ":", ": ", "-", "- ", "_", "=", ",", "@", "?", "#", " #", "%", "%2F", "+", "~", "*", "&", "!", "|", ">",
    "'", "\"", "\\", "$", "${", "%{", "{", "}", "[", "]", "[0]", "---",
    "0", "1", "7", "010", "0x1f", "1e3", "4294967295", "18446744073709551615", "2562047788015215",
    "a", "h", "m", "s", "ns", "v", "y", "no", "null", "true", "2027-01-01",
];

pub fn seeds(usually: u64) -> impl Iterator<Item = Rng> {
    let cases = env::var("CLOUDUP_FUZZ_CASES").map_or(usually, |count| count.parse().unwrap());
    (0..cases).map(Rng::with_seed)
}

fn odd_text(random: &mut Rng) -> String {
    (0..random.usize(1..5)).map(|_| *random.choice(PIECES).unwrap()).collect()
}

/// The text with a few pieces put in, each perhaps in place of what was there.
fn spliced(text: &str, random: &mut Rng) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..3) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let length = *random.choice(&[0, 0, 1, 3, 1000]).unwrap();
        let end = text.floor_char_boundary(start + length);
        text.replace_range(start..end, random.choice(PIECES).unwrap());
    }
    text
}

/// Changes one value, at any depth.
pub fn damage(value: &mut Value, random: &mut Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(child) = random.choice(children).filter(|_| random.u8(..10) > 0) {
        return damage(child, random);
    }
    if let Some(text) = value.as_str().filter(|_| random.bool()) {
        *value = spliced(text, random).into();
        return;
    }
    let others = json!([
        null, [], {}, [null], [[]], {"kind": "x"}, true, 0, -1, 4_294_967_295_u32, u64::MAX, 1e300, "", "é", "é/é", "1Ei",
        "9e9Ti", "101%", "0.0.0.0/0", "::/0", "a\n---\nkind: Secret", "\u{1b}[2J", [value, value],
    ]);
    *value = random.choice(others.as_array().unwrap()).unwrap().clone();
}

/// Changes about one in so many texts and numbers, and leaves the shape alone.
fn fray(value: &mut Value, one_in: usize, random: &mut Rng) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|it| fray(it, one_in, random)),
        Value::Array(items) => items.iter_mut().for_each(|it| fray(it, one_in, random)),
        _ if random.usize(..one_in) > 0 => {}
        Value::String(text) => *text = spliced(text, random),
        Value::Number(_) => *value = json!(random.choice([0, 1, u32::MAX])),
        _ => {}
    }
}
