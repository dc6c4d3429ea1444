//! Agents and environments in Python and JavaScript, and as processes.

use serde_json::{Value, json};

use crate::episodes::{counter, scripted, set, with_system};
use crate::support::Project;

const PYTHON_AGENT: &str = "from oloproof import call_tool, tools
turns = []
def answer(turn):
    turns.append(turn['session'])
    return call_tool(tools()[0].name, {'amount': turns.count(turn['session'])}).content
";

#[test]
fn python_and_processes_keep_their_memory_between_turns_and_need_their_key_for_tools() {
    let program = "import json, os, sys, urllib.request as web
turn, url = json.load(sys.stdin), os.environ['OLOPROOF_TOOLS_URL']
body = json.dumps({'name': 'add', 'arguments': {'amount': len(turn['messages']) // 2 + 1}}).encode()
try: web.urlopen(url, body); sys.exit('no key was needed')
except web.HTTPError as error: assert error.code == 401
print(web.urlopen(web.Request(url, body, {'Authorization': 'Bearer ' + os.environ['OLOPROOF_TOOLS_KEY']})).read().decode())
";
    for keys in [
        "callable: app:answer",
        "callable: app:answer\n  native: true",
        "command: [python3, program.py]",
    ] {
        let project =
            counter(&["a", "b", "c"].map(|id| scripted(id, &[id, id, id], 7))).with_toolchains();
        with_system(&project, keys)
            .write("app.py", PYTHON_AGENT)
            .write("program.py", program)
            .run("run")
            .says("3 / 3 observed");
    }
}

#[test]
fn a_python_tools_schema_comes_from_its_signature() {
    let project = counter(&[json!({"id": "a", "input": r#"tools; order {"size": "s", "lines": [{"count": 2.0}]}; order {"extra": 1}"#, "expected": {"state": [0, 1]}})]).with_toolchains();
    project.write("shop.py", "from typing import Annotated, Literal, TypedDict
from oloproof import tool
class Line(TypedDict):
    count: int
class Shop:
    def __init__(self, _): pass
    @tool
    async def order(self, size: Literal['s', 'l'], lines: list[Line] | None, note: Annotated[str | None, 'Why'] = None):
        self.made = list(range(lines[0]['count']))
    def state(self): return self.made
");
    set(
        set(&project, "conversation: {}\n", ""),
        "{component: counter.wasm}",
        "{callable: 'shop:Shop'}",
    )
    .run("run")
    .says("1 / 1 observed");
    let output = project.output("a");
    let (schemas, rest) = output.as_str().unwrap().split_once("; ").unwrap();
    let object = |properties, required| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let properties = json!({
        "size": {"type": "string", "enum": ["s", "l"]},
        "lines": {"anyOf": [{"type": "array", "items": {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}}, {"type": "null"}]},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Why"},
    });
    assert_eq!(
        schemas.parse::<Value>().unwrap(),
        json!([object(properties, json!(["size", "lines"]))])
    );
    assert!(rest.contains("'extra' was unexpected"), "{rest}");
    project.run("build").exits(0).says("dist/environment.wasm");
    set(&project, "{callable: 'shop:Shop'}", "{component: dist/environment.wasm}")
        .run("run")
        .says("1 / 1 observed");
}

#[test]
#[ignore = "needs Node.js"]
fn javascript_is_an_agent_and_an_environment() {
    let project = counter(&[scripted("a", &["2", "-1", "3", "0", "9"], 6)]).with_toolchains();
    project.write("app.ts", "import { EndConversation, ToolError } from 'oloproof-sdk';
export const counter = (count: number) => ({
  tools: { add: { description: 'Adds', parameters: { type: 'object' }, run({ amount }) {
    if (amount < 0) throw new ToolError('it only goes up');
    return amount ? (count += amount) : new EndConversation('bye');
  } } },
  state: () => ({ count }),
});
export const answer = async (turn, call) => (await call.callTool(call.tools()[0].name, { amount: Number(turn.messages.at(-1).content) })).content;
");
    set(
        with_system(&project, "callable: app.ts:answer"),
        "{component: counter.wasm}",
        "{callable: 'app.ts:counter'}",
    )
    .run("run")
    .says("1 / 1 observed");
    project
        .run("inspect latest --case a")
        .says("Error: it only goes up")
        .says("the environment ended it");
}

#[test]
fn the_shop_runs_at_once() {
    let project = Project::copy_of("examples/shop").with_toolchains();
    project.run("check").exits(0).says("does nothing would pass 2 of 16 cases");
    project.run("run").exits(0).says("15 / 16 observed · 0 missing").says("cancel-radio");
}
