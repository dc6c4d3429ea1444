//! Passes when every document that a system cites was in the context that it was shown.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::BuiltInCheck;
use super::config::{Definition, Kind};
use crate::evidence::artifacts::{Citations, Context, Id, Passage, Standard};
use crate::evidence::{Artifact, BadInput, Case, Judgment, JudgmentStatus, shortened};
use crate::files::Keys;
use crate::project::Section;

pub const KIND: Kind = Kind { name: "citation_validity", keys: Keys::of::<CitationValidity>, read };

#[derive(Deserialize, JsonSchema)]
struct CitationValidity {
    #[serde(default)]
    require_citations: bool,
}

fn read(section: Section) -> Result<Definition, BadInput> {
    let check: CitationValidity = section.read()?;
    let identity = json!({"citations": {"require_citations": check.require_citations}});
    Ok(Definition::built_in(identity, check).named("citations_valid"))
}

impl BuiltInCheck for CitationValidity {
    fn judge(&self, _case: &Case, _output: &Value, artifacts: &[Artifact]) -> Judgment {
        let both = Citations::among(artifacts)
            .and_then(|citations| Ok((citations.ids, Context::among(artifacts)?.items)));
        let (ids, items) = match both {
            Ok(both) => both,
            Err(why) => return JudgmentStatus::JudgeError.because(why),
        };
        let names = |Passage { doc_id, chunk_id, .. }| {
            let chunk = chunk_id.map(|chunk| format!("{}#{}", doc_id.0, chunk.0));
            [doc_id.0].into_iter().chain(chunk)
        };
        let shown: std::collections::HashSet<String> = items.into_iter().flat_map(names).collect();
        match ids.iter().find(|id| !shown.contains(&id.0)) {
            Some(Id(id)) => JudgmentStatus::Failed
                .because(format!("`{}` is cited, and is not in the context", shortened(id, 120))),
            None => Judgment::passes_if(!(ids.is_empty() && self.require_citations), || {
                "nothing is cited".into()
            }),
        }
    }
}
