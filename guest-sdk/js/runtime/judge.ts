// The export of the world `judge`.

import type { Applies, Judge, Scenario } from "../src/index.ts";
import { HostCall, type Load, defaultExport, guarded } from "./calls.ts";

interface ScenarioText {
  input: string;
  expected: string | undefined;
  metadata: string;
  config: string;
}

interface Submission {
  scenario: ScenarioText;
  output: string;
  artifacts: { kind: string; payload: string }[];
  attempt: number;
}

type Applicability = { tag: "applicable" } | { tag: "excluded"; val: string };

interface Judgment {
  verdict: { tag: "passed"; val: boolean } | { tag: "score"; val: number };
  rationale: string | undefined;
}

interface Evaluator {
  applies(scenario: ScenarioText): Promise<Applicability>;
  evaluate(submission: Submission): Promise<Judgment>;
}

export function serve(load: Load): { evaluator: Evaluator } {
  return {
    evaluator: {
      applies: (scenario) => guarded(() => applies(load, scenario)),
      evaluate: (submission) => guarded(() => evaluate(load, submission)),
    },
  };
}

function parsed({ input, expected, metadata }: ScenarioText): Scenario {
  return {
    input: JSON.parse(input),
    expected: expected === undefined ? undefined : JSON.parse(expected),
    metadata: JSON.parse(metadata) as Record<string, unknown>,
  };
}

async function applies(load: Load, scenario: ScenarioText): Promise<Applicability> {
  const ask = (await load()).applies as Applies | undefined;
  const answer = ask ? await ask(parsed(scenario), new HostCall(scenario.config)) : true;
  if (answer === true) {
    return { tag: "applicable" };
  }
  const reason: unknown = answer === false ? "not_applicable" : answer?.excluded;
  if (typeof reason !== "string") {
    throw new TypeError("`applies` must return true, false or { excluded: reason }");
  }
  return { tag: "excluded", val: reason };
}

async function evaluate(load: Load, submission: Submission): Promise<Judgment> {
  const judge = await defaultExport<Judge>(load);
  const { scenario, output, artifacts, attempt } = submission;
  const judged = {
    ...parsed(scenario),
    output: JSON.parse(output) as unknown,
    artifacts: artifacts.map(({ kind, payload }) => ({ kind, payload: JSON.parse(payload) as unknown })),
  };
  return toJudgment(await judge(judged, new HostCall(scenario.config, attempt)));
}

function toJudgment(outcome: unknown): Judgment {
  const { passed, score, rationale } = (
    typeof outcome === "object" && outcome !== null
      ? outcome
      : { [typeof outcome === "number" ? "score" : "passed"]: outcome }
  ) as { passed?: unknown; score?: unknown; rationale?: string };
  const reason = rationale == null ? undefined : String(rationale);
  if (typeof passed === "boolean" && score === undefined) {
    return { verdict: { tag: "passed", val: passed }, rationale: reason };
  }
  if (typeof score === "number" && passed === undefined) {
    return { verdict: { tag: "score", val: score }, rationale: reason };
  }
  throw new TypeError("the judge must return a boolean, a number, { passed } or { score }");
}
