// Projects and a browser for the tests beside this file. OLOPROOF names the binary.
// With SCREENSHOTS set to a folder, the tests leave pictures there.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { env } from "node:process";
import { text } from "node:stream/consumers";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

export const HOSTILE =
  "</script><script>window.ran=1</script><img src=canary.png onerror='window.ran=1'><!--" +
  "\"'`` \\| [link](canary) ![image](canary) @someone **bold** \u202e\u001b[2J\n# heading";

const scratch = mkdtempSync(join(tmpdir(), "oloproof-"));
const children = [];
const executablePath = env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });

after(async () => {
  await browser.close();
  for (const child of children.filter((it) => it.exitCode === null)) {
    child.kill("SIGKILL");
    await once(child, "exit");
  }
  rmSync(scratch, { recursive: true });
});

export class Project {
  // It has the test guest as system.wasm, and the agent and environment of tests/counter as counter.wasm.
  constructor(config, cases, policy) {
    this.folder = mkdtempSync(join(scratch, "project-"));
    for (const guest of ["guest/system.wasm", "counter/counter.wasm"]) {
      copyFileSync(join(import.meta.dirname, "..", guest), this.path(guest.split("/")[1]));
    }
    this.config = { project: "test", dataset: "cases.jsonl", ...config };
    this.configure({});
    this.write("cases.jsonl", cases.map((it) => JSON.stringify(it)).join("\n"));
    if (policy) this.write("release.yaml", JSON.stringify(policy));
  }

  path(name) {
    return join(this.folder, name);
  }

  write(name, contents) {
    mkdirSync(join(this.path(name), ".."), { recursive: true });
    writeFileSync(this.path(name), contents);
  }

  configure(keys) {
    this.write("oloproof.yaml", JSON.stringify(Object.assign(this.config, keys)));
  }

  start(...words) {
    const variables = { PATH: env.PATH, XDG_CACHE_HOME: join(scratch, "cache"), OLOPROOF_TRUST: "1" };
    children.push(spawn(resolve(env.OLOPROOF), words, { cwd: this.folder, env: variables }));
    return children.at(-1);
  }

  async run(...words) {
    const child = this.start(...words);
    const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    assert.ok([0, 1, 3, 4].includes(status), stderr + stdout);
    return stdout;
  }

  address(name) {
    return pathToFileURL(this.path(name)).href;
  }

  // Starts the viewer, and returns its address.
  async view() {
    return String(await once(this.start("view", "--no-open").stdout, "data")).trim();
  }
}

// Opens an address. Nothing may be logged, be fetched from anywhere else, or run that is not ours.
export async function visit(address, use, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(20_000);
  const problems = [];
  const isOurs = (url) => (address.startsWith("file:") ? url.split("#")[0] === address : url.startsWith(address));
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => isOurs(request.url()) || problems.push(request.url()));
  await page.goto(address);
  await use(page);
  assert.deepEqual(problems, []);
  assert.equal(await page.evaluate("window.ran"), undefined);
  assert.equal(await page.locator("script, img:not([src^='image?'])").count(), 2);
  await page.close();
}

// Checks that the page fits a desktop and a phone, in light and in dark.
export async function assertFits(page, name) {
  for (const [width, colorScheme] of [[375, "light"], [375, "dark"], [1280, "dark"], [1280, "light"]]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), width, name);
    assert.equal(await isDark(page), colorScheme === "dark");
    if (env.SCREENSHOTS) await page.screenshot({ path: join(env.SCREENSHOTS, `${name}-${width}-${colorScheme}.png`), fullPage: true });
  }
}

export async function isDark(page) {
  return parseInt((await page.evaluate("getComputedStyle(document.body).backgroundColor")).slice(4)) < 128;
}

// Waits until the table says that this many rows match.
export const shows = (page, count) => page.locator("#count", { hasText: new RegExp(`^${count} of`) }).waitFor();
export const ids = (page) => page.locator("#rows th > a").allTextContents();

// Ten cases for an agent and an environment. The first fails.
export function episodes(config = {}) {
  const row = (_, n) => ({ id: `e${n}`, turns: [`add {"amount": ${n + 41}}`, `say ${HOSTILE.replaceAll(";", "")}`], expected: { state: { count: n ? n + 41 : 7 } } });
  const guest = { component: "counter.wasm" };
  const keys = { system: { name: "agent", ...guest }, environment: guest, conversation: {}, evaluators: [{ type: "state_match" }] };
  return new Project({ ...keys, ...config }, Array.from({ length: 10 }, row));
}
