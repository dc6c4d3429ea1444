// The test judge's orders, for the table of behaviours.

import { TransientError } from "oloproof-sdk";

function misbehave(how) {
  if (how === "fail") {
    throw new Error("no verdict today");
  }
  while (how === "spin");
}

export function applies({ metadata }) {
  misbehave(metadata.before);
  return metadata.excluded ? { excluded: metadata.excluded } : true;
}

export default async function check({ input, expected, metadata, output, artifacts }, call) {
  console.log("judging");
  call.usage({ inputTokens: 7 });
  misbehave(metadata.during);
  if (call.attempt <= (metadata.fail_times ?? 0)) {
    throw new TransientError("judge is busy", { retryable: true });
  }
  const rationale = JSON.stringify({
    label: input.label,
    config: call.config,
    artifacts: artifacts.map(({ kind, payload }) => [kind, payload]),
    file: metadata.read ? call.readText(metadata.read) : null,
  });
  return "score" in metadata
    ? { score: metadata.score, rationale }
    : { passed: expected.label === output.label, rationale };
}
