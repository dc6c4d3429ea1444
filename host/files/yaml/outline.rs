//! A first pass over a YAML file, which limits its depth and finds the lines of its items.
//! The deserialiser reads every event before it checks the depth, in time that grows with the
//! square of the depth, and it keeps no positions.
//!
//! The pass uses the deserialiser's own parser, so that the two cannot disagree. serde-saphyr has
//! such limits built in, but refuses files that load today, such as JSON pasted in with tabs.

use std::mem::MaybeUninit;

use libyaml_rs as libyaml;

const DEEPEST_NESTING: usize = 128;

/// Returns the line on which each top-level item starts, or fails with the line that is nested too
/// deep. Bad syntax ends the pass, and is left for the deserialiser to explain.
pub fn item_lines(text: &str) -> Result<Vec<u64>, u64> {
    let (mut lines, mut depth, mut too_deep) = (Vec::new(), 0, None);
    visit_events(text, |event, line| {
        match event {
            libyaml::YAML_SEQUENCE_END_EVENT | libyaml::YAML_MAPPING_END_EVENT => depth -= 1,
            _ if depth == 1 => lines.push(line),
            _ => {}
        }
        if let libyaml::YAML_SEQUENCE_START_EVENT | libyaml::YAML_MAPPING_START_EVENT = event {
            depth += 1;
        }
        too_deep = (depth > DEEPEST_NESTING).then_some(line);
        too_deep.is_none() && event != libyaml::YAML_STREAM_END_EVENT
    });
    too_deep.map_or(Ok(lines), Err)
}

/// Calls `visit` with each parser event and its line, for as long as it returns true.
#[expect(unsafe_code, reason = "the deserialiser's own parser has only a C interface")]
fn visit_events(text: &str, mut visit: impl FnMut(libyaml::yaml_event_type_t, u64) -> bool) {
    let (mut parser, mut event) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let (parser, event) = (parser.as_mut_ptr(), event.as_mut_ptr());
    // SAFETY: the parser does not move, and is deleted before `text` is gone. An event is read only
    // after a parse has filled it, and is deleted once.
    unsafe {
        assert!(libyaml::yaml_parser_initialize(parser).ok);
        libyaml::yaml_parser_set_encoding(parser, libyaml::YAML_UTF8_ENCODING);
        libyaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        while libyaml::yaml_parser_parse(parser, event).ok {
            let (kind, line) = ((*event).type_, (*event).start_mark.line + 1);
            libyaml::yaml_event_delete(event);
            if !visit(kind, line) {
                break;
            }
        }
        libyaml::yaml_parser_delete(parser);
    }
}
