// The viewer's screens in headless Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { HOSTILE, Project, assertFits, episodes, ids, shows, visit } from "./support.js";

const recorded = (name, column = name) => ({ name, recorded: { output: column } });
const evaluators = [{ type: "exact_match", criterion: "right" }];
const cases = Array.from({ length: 120 }, (_, n) => ({
  id: `q${n}`,
  input: n ? `What is the capital of country ${n}?` : { question: HOSTILE, map: { $file: "map.png" } },
  expected: `The capital is city ${n}`,
  old: n % 10 === 1 ? "I do not know" : `The capital is city ${n}`,
  new: n % 20 === 0 ? `The capital is ${n ? "town" : HOSTILE} ${n}` : `The capital is city ${n}`,
}));

function capitals(config) {
  const project = new Project({ project: "capitals", evaluators, ...config }, cases, { rules: [{ id: "floor", metric: "right", min: 0.88 }] });
  cpSync(join(import.meta.dirname, "../../docs/report.png"), project.path("map.png"));
  return project;
}

test("runs are listed with their history, compared, and read case by case", async () => {
  const project = capitals({ system: recorded("geographer", "old") });
  await project.run("run");
  project.configure({ system: recorded("geographer", "new") });
  await project.run("run");
  await visit(await project.view(), async (page) => {
    assert.equal(await page.locator(".history circle").count(), 2);
    assert.match(await page.locator("tbody").textContent(), /ALLOW\s+right 95.0%.*BLOCK\s+right 90.0%/s);
    await assertFits(page, "runs");
    for (const box of await page.locator("[type=checkbox]").all()) await box.check();
    await page.click("text=Compare two");
    await page.selectOption("#outcome", "broke");
    await shows(page, 6);
    await assertFits(page, "comparison");
    await page.selectOption("#outcome", "");
    await page.fill("#search", "q1");
    await shows(page, 31);
    assert.equal((await ids(page))[0], "q1");
    await page.fill("#search", "ONERROR capital");
    await shows(page, 1);
    await page.click("#rows a");
    assert.match(await page.locator(".diff").textContent(), /<script>window\.ran/);
    assert.deepEqual(await page.locator(".sides h2").allTextContents(), ["Candidate: geographer", "Baseline: geographer"]);
    await page.waitForFunction("document.querySelector('img').naturalWidth > 0");
    await assertFits(page, "case");
    await page.keyboard.press("j");
    await page.locator("h1", { hasText: "Case q1" }).waitFor();
    await page.fill("textarea", "Two\nlines");
    await page.click("text=Add to the regression cases");
    await page.locator("text=Added to cases.regressions.jsonl").waitFor();
  });
  const added = JSON.parse(readFileSync(project.path("cases.regressions.jsonl"), "utf8"));
  assert.deepEqual([added.id, added.expected, added.metadata], ["q1", "Two\nlines", { regression: true }]);
});

test("a ranking has a grid that leads to each answer", async () => {
  const project = capitals({ systems: [recorded("old"), recorded("new")] });
  await project.run("run");
  await visit(await project.view(), async (page) => {
    await page.click("text=The ranking");
    await page.click("text=Next");
    await page.click("text=Previous");
    await page.waitForURL(/from=0/);
    assert.equal(await page.locator(".grid td.failed").count(), 18);
    await assertFits(page, "ranking");
    await page.locator(".grid td.failed a").nth(1).click();
    assert.match(await page.locator(".sides").textContent(), /Result: old.*I do not know/s);
  });
});

test("an episode is shown as a conversation", async () => {
  const project = episodes();
  await project.run("run");
  await visit(await project.view(), async (page) => {
    await page.click("tbody a");
    await page.click("#rows a");
    await page.waitForURL(/position=0/);
    const speakers = await page.locator(".user h3, .tool h3, .assistant h3").allTextContents();
    assert.deepEqual(speakers, ["User", 'Tool add({"amount":41})', "Assistant", "User", "Assistant"]);
    assert.match(await page.locator(".failed").textContent(), /expected 7, got 41/);
    await assertFits(page, "episode");
  });
});

test("a run in progress updates by itself", async () => {
  const command = ["sh", "-c", "read n; until [ -e go$n ]; do sleep 0.05; done; echo yes"];
  const project = new Project({ system: { name: "slow", command }, evaluators }, [1, 2, 3].map((id) => ({ id, input: id, expected: "yes" })));
  await visit(await project.view(), async (page) => {
    const run = project.run("run");
    project.write("go1", "");
    await page.locator("text=running: 1 of 3 cases").waitFor();
    await page.click("tbody a");
    await page.selectOption("#outcome", "passed");
    await shows(page, 1);
    project.write("go2", "");
    await shows(page, 2);
    project.write("go3", "");
    await run;
    await page.locator("header", { hasText: "DECIDED/COMPLETE" }).waitFor();
    await shows(page, 3);
  });
});

test("labels made by keyboard validate a judge, and a fresh clone then passes its gate", async (context) => {
  const judge = createServer(async (request, response) => {
    const content = JSON.stringify({ rationale: "Telltale", pass: !(await text(request)).includes("Go away") });
    response.end(JSON.stringify({ choices: [{ message: { content }, finish_reason: "stop" }], usage: { prompt_tokens: 90, completion_tokens: 9 } }));
  });
  await once(judge.listen(0, "127.0.0.1"), "listening");
  context.after(() => judge.close());
  const model = { provider: "openai_compatible", base_url: `http://127.0.0.1:${judge.address().port}/v1`, model: "judge" };
  const setUp = () =>
    new Project(
      {
        system: recorded("clerk", "reply"),
        evaluators: [{ type: "rubric_judge", criterion: "polite", rubric_text: "It is polite.", ...model }],
        pricing: [{ model: "judge", input_per_mtok: 1, output_per_mtok: 2 }],
      },
      Array.from({ length: 200 }, (_, id) => ({ id, input: `Can you help with order ${id}?`, reply: id % 4 ? "Gladly." : "Go away." })),
      { rules: [{ id: "floor", metric: "polite", min: 0.1 }] },
    );
  const project = setUp();
  assert.match(await project.run("run"), /evaluator_not_validated/);
  await visit(await project.view(), async (page) => {
    await page.click("tbody a");
    await page.click("#rows a");
    assert.match(await page.locator(".sides").textContent(), /Telltale.*model call 1: judge.*\$/s);
    await page.goBack();
    await page.click("text=Label answers");
    await page.fill("[name=by]", "a script");
    const press = (key) => Promise.all([page.waitForEvent("load"), page.keyboard.press(key)]);
    await press("Enter");
    assert.match(await page.locator("#progress").textContent(), /about \d+ more good answers and \d+ more bad answers/);
    await assertFits(page, "labelling");
    const shown = () => page.locator("main").textContent();
    const rightKey = async () => ((await shown()).includes("Gladly") ? "p" : "f");
    // A slip, which is then put right.
    await press((await rightKey()) === "p" ? "f" : "p");
    await press("b");
    for (let labels = 0; labels < 50 || !/is validated/.test(await page.locator("#progress").textContent()); labels++) {
      assert.ok(labels < 200);
      assert.doesNotMatch(await page.content(), /Telltale/);
      await press(await rightKey());
    }
  });
  const clone = setUp();
  cpSync(project.path("labels"), clone.path("labels"), { recursive: true });
  assert.match(await clone.run("run"), /Gate: ALLOW/);
  assert.doesNotMatch(await clone.run("evaluators", "list"), /Disagreements/);
});
