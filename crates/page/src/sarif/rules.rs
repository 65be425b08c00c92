//! Each kind of finding or hint as a SARIF rule.

use explain::{Explanation, mode_of};
use report::{Kind, Mode};
use serde_json::{Value, json};

pub fn rule(kind: Kind) -> Value {
    let Explanation { title, what, why, .. } = Explanation::of(kind);
    let topic = if mode_of(kind) == Mode::Profile { "performance" } else { "correctness" };
    json!({
        "id": kind.name(),
        "shortDescription": { "text": title },
        "fullDescription": { "text": what },
        "help": { "text": format!("{why} `warpglass explain {kind}` has a wrong and a right example.") },
        "defaultConfiguration": { "level": super::level(kind.severity()) },
        "properties": { "tags": ["cuda", topic] },
    })
}
