// The page in headless Chromium, and the Markdown through a renderer. OLOPROOF names the binary.
// With SCREENSHOTS set to a folder, the tests leave pictures there.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { env } from "node:process";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import MarkdownIt from "markdown-it";
import { chromium } from "playwright-core";

const CASES = 10_000;
const HOSTILE =
  "</script><script>window.ran=1</script><img src=canary.png onerror='window.ran=1'><!--" +
  "\"'`` \\| [link](canary) ![image](canary) @someone **bold** \u202e\u001b[2J\n# heading";
const folder = mkdtempSync(join(tmpdir(), "oloproof-"));
let browser, summary;

function oloproof(...words) {
  const variables = { PATH: env.PATH, XDG_CACHE_HOME: join(folder, "cache"), XDG_DATA_HOME: join(folder, "data") };
  const { status, stdout, stderr } = spawnSync(resolve(env.OLOPROOF), words, { cwd: folder, env: variables, encoding: "utf8" });
  assert.ok([0, 1, 3].includes(status), stderr);
  return stdout;
}

// The test guest answers with the file `KIND.txt`. One case in a hundred is of each odd kind.
function runWith(labels, ...words) {
  for (const [kind, label] of Object.entries(labels)) writeFileSync(join(folder, `${kind}.txt`), label);
  return oloproof("run", ...words);
}

before(async () => {
  copyFileSync(join(import.meta.dirname, "../guest/system.wasm"), join(folder, "system.wasm"));
  const row = (_, number) => {
    const kind = ["breaks", "mends"][number % 100] ?? "steady";
    const input = number === 2 ? { mode: "fail", with: HOSTILE } : { mode: "read", with: `${kind}.txt`, label: number % 400 };
    const metadata = { channel: number % 4 === 3 ? HOSTILE : ["chat", "mail", "電話"][number % 4] };
    return JSON.stringify({ id: number === 2 ? HOSTILE : `case-${number}`, input, expected: { found: "yes" }, metadata });
  };
  writeFileSync(join(folder, "cases.jsonl"), Array.from({ length: CASES }, row).join("\n"));
  const config = {
    project: HOSTILE,
    dataset: "cases.jsonl",
    system: { name: "guest", component: "system.wasm", files: ["*.txt"] },
    evaluators: [{ type: "exact_match", criterion: "right", field: "found" }],
    slices: ["metadata.channel"],
  };
  const rules = [
    { id: HOSTILE, metric: "right", min: 0.98 },
    { id: "same", metric: "right", kind: "equivalence", margin: 0.002 },
  ];
  writeFileSync(join(folder, "oloproof.yaml"), JSON.stringify(config));
  writeFileSync(join(folder, "release.yaml"), JSON.stringify({ rules }));
  runWith({ steady: "yes", breaks: "yes", mends: "no" }, "--html", "run.html");
  const reports = ["--html", "comparison.html", "--summary", "markdown", "--include-content"];
  summary = runWith({ breaks: HOSTILE, mends: "yes" }, "--baseline", "latest", ...reports);

  const executablePath = env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath });
});

after(async () => {
  await browser?.close();
  rmSync(folder, { recursive: true });
});

async function visit(name, options, use) {
  const page = await browser.newPage(options);
  const [problems, requests] = [[], []];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
  const address = pathToFileURL(join(folder, name)).href;
  await page.goto(address);
  await use(page);
  assert.deepEqual([problems, requests], [[], [address]]);
  assert.equal(await page.evaluate("window.ran"), undefined);
  assert.equal(await page.locator("img, script").count(), 2);
  await page.close();
}

const matches = async (page) => parseInt(await page.locator("#count").textContent());

test("a comparison is filtered, and shows hostile text as text", () =>
  visit("comparison.html", {}, async (page) => {
    assert.equal(await matches(page), CASES);
    assert.equal(await page.locator(".rule .threshold").count(), 3);
    assert.equal(await page.locator(".history circle").count(), 2);
    await page.selectOption("#outcome", "broke");
    assert.equal(await matches(page), 100);
    const [candidate, baseline] = await page.locator("#rows tr:first-child td").allTextContents();
    assert.match(candidate, /right: failed.*<script>window\.ran=1<\/script>/s);
    assert.match(baseline, /right: passed/);
    await page.selectOption("#slice", { label: "channel=mail" });
    assert.equal(await matches(page), 0);
    await page.selectOption("#outcome", "fixed");
    assert.equal(await matches(page), 100);
    await page.selectOption("#slice", "");
    await page.selectOption("#outcome", "missing");
    await page.fill("#search", "ONERROR");
    assert.equal(await matches(page), 1);
  }));

test("a run's page says that it holds no text, and works by keyboard", () =>
  visit("run.html", {}, async (page) => {
    assert.match(await page.locator("#content-note").textContent(), /no case's text/);
    assert.doesNotMatch(await page.content(), /steady\.txt/);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await press("Tab", "Enter", "Tab");
    await page.keyboard.type("case-");
    await press("Tab", "ArrowDown");
    assert.equal(await matches(page), 100);
    await press("Tab", "Tab", "Tab", "Tab", "Enter");
    assert.match(await page.locator("#count").textContent(), /51 to 100/);
  }));

for (const [width, colorScheme] of [[1280, "light"], [375, "dark"]]) {
  test(`it fits ${width} pixels, in ${colorScheme}`, () =>
    visit("comparison.html", { viewport: { width, height: 800 }, colorScheme }, async (page) => {
      assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width);
      const isDark = async () => parseInt((await page.evaluate("getComputedStyle(document.body).backgroundColor")).slice(4)) < 128;
      assert.equal(await isDark(), colorScheme === "dark");
      if (env.SCREENSHOTS) await page.screenshot({ path: join(env.SCREENSHOTS, `${width}.png`), fullPage: true });
      await page.click("#theme");
      assert.equal(await isDark(), colorScheme !== "dark");
    }));
}

test("in Markdown, hostile text is only ever inside code", () => {
  const html = new MarkdownIt({ html: true, linkify: true }).render(summary);
  assert.match(html, /<code>[^<]*&lt;script&gt;/);
  assert.doesNotMatch(html.replace(/<code>[^<]*<\/code>/g, ""), /script|canary|someone|bold|heading/);
  assert.match(html, /<td>PASS<\/td>/);
});
