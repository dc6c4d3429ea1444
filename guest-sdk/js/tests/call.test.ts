import assert from "node:assert/strict";
import { test } from "node:test";

import { Call, TransientError } from "../src/index.ts";

test("a unit test gives a call its surroundings and reads back its records", () => {
  const call = new Call({ config: { topK: 3 }, files: { "prompt.txt": "Héllo" } });
  call.usage({ inputTokens: 12 });
  call.artifact("citations/v1", { ids: [call.readText("prompt.txt")], absent: undefined });
  assert.deepEqual([call.config, call.attempt], [{ topK: 3 }, 1]);
  assert.deepEqual(call.recordedUsage, [{ inputTokens: 12 }]);
  assert.deepEqual(call.recordedArtifacts, [{ kind: "citations/v1", payload: { ids: ["Héllo"] } }]);
});

test("what the sandbox would refuse is refused natively too", () => {
  const call = new Call();
  assert.throws(() => call.usage({ outputTokens: 1.5 }), /whole number/);
  assert.throws(() => call.readText("constructor"), /no file constructor/);
  for (const payload of [NaN, [undefined], new Date("x"), { error: new Error() }, [new Map()], { later: Promise.resolve() }, undefined]) {
    assert.throws(() => call.artifact("trace", payload), /is not JSON/);
  }
});

test("a stand-in answers for a model", async () => {
  const call = new Call({
    models: {
      echo: ({ messages }) => ({
        role: "assistant",
        content: messages[0].content,
        toolCalls: [],
        finishReason: "complete",
      }),
    },
  });
  assert.equal(await call.ask("echo", "Hello"), "Hello");
  await assert.rejects(call.ask("other", "Hello"), /no model other/);
});

test("a transient error is retryable only if it says so", () => {
  assert.equal(new TransientError("busy").retryable, false);
  assert.equal(new TransientError("busy", { retryable: true }).retryable, true);
});
