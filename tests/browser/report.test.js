// The offline page in headless Chromium, and the Markdown through a renderer.
import assert from "node:assert/strict";
import { test } from "node:test";

import MarkdownIt from "markdown-it";

import { HOSTILE, Project, assertFits, episodes, ids, isDark, shows, visit } from "./support.js";

const CASES = 10_000;

// The test guest answers with the file `KIND.txt`. One case in a hundred is of each odd kind.
const large = new Project(
  {
    project: HOSTILE,
    system: { name: "guest", component: "system.wasm", files: ["*.txt"] },
    evaluators: [{ type: "exact_match", criterion: "right", field: "found" }],
    slices: ["metadata.channel"],
  },
  Array.from({ length: CASES }, (_, number) => {
    const kind = ["breaks", "mends"][number % 100] ?? "steady";
    const input = number === 2 ? { mode: "fail", with: HOSTILE } : { mode: "read", with: `${kind}.txt`, label: number % 400 };
    const metadata = { channel: number % 4 === 3 ? HOSTILE : ["chat", "mail", "電話"][number % 4] };
    return { id: number === 2 ? HOSTILE : `case-${number}`, input, expected: { found: "yes" }, metadata };
  }),
  { rules: [{ id: HOSTILE, metric: "right", min: 0.98 }, { id: "same", metric: "right", kind: "equivalence", margin: 0.002 }] },
);

function runWith(labels, ...words) {
  for (const [kind, label] of Object.entries(labels)) large.write(`${kind}.txt`, label);
  return large.run("run", ...words);
}

await runWith({ steady: "yes", breaks: "yes", mends: "no" }, "--html", "run.html");
const reports = ["--html", "comparison.html", "--summary", "markdown", "--include-content"];
const summary = await runWith({ breaks: HOSTILE, mends: "yes" }, "--baseline", "latest", ...reports);
const comparison = large.address("comparison.html");

test("a comparison is filtered, and shows hostile text as text", () =>
  visit(comparison, async (page) => {
    await shows(page, CASES);
    assert.equal(await page.locator(".rule .threshold").count(), 3);
    assert.equal(await page.locator(".history circle").count(), 2);
    await page.selectOption("#outcome", "broke");
    await shows(page, 100);
    const [candidate, baseline] = await page.locator("#rows tr:first-child td").allTextContents();
    assert.match(candidate, /right: failed.*<script>window\.ran=1<\/script>/s);
    assert.match(baseline, /right: passed/);
    await page.selectOption("#slice", { label: "channel=mail" });
    await shows(page, 0);
    await page.selectOption("#outcome", "fixed");
    await shows(page, 100);
    await page.selectOption("#slice", "");
    await page.selectOption("#outcome", "missing");
    await page.fill("#search", "ONERROR");
    await shows(page, 1);
  }));

test("a run's page says that it holds no text, and works by keyboard", () =>
  visit(large.address("run.html"), async (page) => {
    assert.match(await page.locator("#content-note").textContent(), /no case's text/);
    assert.doesNotMatch(await page.content(), /steady\.txt/);
    assert.match(await page.locator("#rows").textContent(), /no answer: an error that the system raised/);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "Enter", "Tab");
    await page.keyboard.type("case-");
    await press("Tab", "ArrowDown");
    await shows(page, 100);
    await press("Tab", "Tab", "Tab", "Tab", "Enter");
    assert.match(await page.locator("#count").textContent(), /51 to 100/);
  }));

test("it fits a desktop and a phone, in light and in dark", () =>
  visit(comparison, async (page) => {
    await page.fill("#search", "case-990");
    await assertFits(page, "report");
    await page.click("#theme");
    assert.ok(await isDark(page));
  }));

test("the address holds the view, through a reload and Back", () =>
  visit(comparison, async (page) => {
    await page.selectOption("#outcome", "broke");
    await page.locator(".next").last().click();
    const secondPage = await ids(page);
    assert.match(await page.locator("#count").textContent(), /51 to 100/);
    await page.reload();
    assert.deepEqual([await ids(page), await page.inputValue("#outcome")], [secondPage, "broke"]);
    await page.locator("#rows a").first().click();
    await shows(page, 1);
    await page.reload();
    assert.deepEqual(await ids(page), secondPage.slice(0, 1));
    await page.goBack();
    await shows(page, 100);
    assert.deepEqual([await ids(page), await page.inputValue("#outcome")], [secondPage, "broke"]);
    await page.goBack();
    await page.goBack();
    await shows(page, CASES);
    assert.equal(await page.inputValue("#outcome"), "");
  }));

test("ids are links, fixed cases did not break, and a search marks each word and puts the exact id first", () =>
  visit(comparison, async (page) => {
    assert.doesNotMatch(await page.locator("#broke").textContent(), /fixed/);
    assert.match(await page.locator("#changed").textContent(), /100 cases fixed/);
    await page.locator("#broke a", { hasText: /^case-200$/ }).click();
    await shows(page, 1);
    assert.deepEqual(await ids(page), ["case-200"]);
    await page.fill("#search", "case-7");
    await shows(page, 1111);
    assert.equal((await ids(page))[0], "case-7");
    await page.fill("#search", "STEADY case-7777");
    await shows(page, 1);
    assert.deepEqual(await page.locator("mark").allTextContents(), ["case-7777", "steady"]);
  }));

test("a failed episode has all that inspect shows", async () => {
  const project = episodes();
  await project.run("run", "--html", "r.html", "--include-content");
  const inspected = await project.run("inspect", "latest", "--case", "e0");
  await visit(project.address("r.html"), async (page) => {
    await page.locator("#broke a").click();
    await shows(page, 1);
    assert.match(await page.locator(".record").innerText(), /tool add\({"amount":41}\)/);
    assert.equal(await page.locator(".record").textContent(), `The full record${inspected}`);
  });
});

test("the banner names what blocks, a rule names its slice, and a long answer keeps its end", async () => {
  const output = `${"Thinking. ".repeat(560)}So the answer is no.`;
  const project = new Project(
    { system: { name: "recorded", recorded: {} }, evaluators: [{ type: "exact_match", criterion: "right" }], slices: ["metadata.channel"] },
    [{ id: "long", input: 1, expected: "yes", output, metadata: { channel: "chat" } }],
    {
      block_on: ["MANUAL_REVIEW"],
      warn_on: ["FAIL"],
      rules: [
        { id: "strict", metric: "right", max_failures: 0, scope: "slice/metadata.channel=chat" },
        { id: "reviewed", metric: "right", min: 0.5, requires_manual_review: true },
      ],
    },
  );
  assert.match(await project.run("run", "--html", "r.html", "--include-content"), /strict +│ right · channel=chat/);
  await visit(project.address("r.html"), async (page) => {
    const blockers = await page.locator("header .blocker").allTextContents();
    assert.deepEqual(blockers, ["The rule reviewed (right) blocks, because it needs a person's review. Next: have a person decide it."]);
    assert.match(await page.locator(".rule.open").textContent(), /FAIL, only warns\s+right · channel=chat/);
    assert.match(await page.locator(".rule.bad").textContent(), /MANUAL_REVIEW, blocks/);
    assert.match(await page.locator("#rows details").first().textContent(), /left out …].*So the answer is no\.$/);
    assert.doesNotMatch(await page.locator("main").innerText(), /Latency| ms/);
    await assertFits(page, "blocked");
  });
});

test("with replicates, the ones that differ are shown", async () => {
  const system = (script) => ({ name: "shell", command: ["sh", "-c", script] });
  const evaluators = [{ type: "exact_match", criterion: "right" }];
  const project = new Project({ system: system("echo yes"), evaluators, replicates: 3, concurrency: { system: 1 } }, [{ id: "a", input: 1, expected: "yes" }]);
  await project.run("run");
  project.configure({ system: system("echo >> calls; [ $(wc -l < calls) = 2 ] && echo no || echo yes") });
  await project.run("run", "--baseline", "latest", "--html", "r.html", "--include-content");
  await visit(project.address("r.html"), async (page) => {
    await page.selectOption("#outcome", "broke");
    await shows(page, 1);
    assert.match(await page.locator("#rows").textContent(), /replicate 1 .*output: no.*output: yes/s);
  });
});

test("in Markdown, hostile text is only ever inside code", () => {
  const html = new MarkdownIt({ html: true, linkify: true }).render(summary);
  assert.match(html, /<code>[^<]*&lt;script&gt;/);
  assert.doesNotMatch(html.replace(/<code>[^<]*<\/code>/g, ""), /script|canary|someone|bold|heading/);
  assert.match(html, /<td>PASS<\/td>/);
});
