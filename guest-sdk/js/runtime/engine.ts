// The engine that runs a project's bundle, which the host has put among the guest's files.

import * as sdk from "../src/index.ts";
import "./abort.ts";
import { serve as serveEnvironment } from "./environment.ts";
import { closeFolders, readFile } from "./files.ts";
import { serve as serveJudge } from "./judge.ts";
import { installNode } from "./node.ts";
import { forgetRandomNumbers, installRandom } from "./random.ts";
import "./streams.ts";
import { serve as serveSystem } from "./system.ts";

type Handler = (input: unknown, call?: unknown) => unknown;

interface Bundle {
  handler: Handler;
  applies?: Handler;
}

// See `host/toolchain/javascript/bundle.rs`.
const BUNDLE = ".oloproof/bundle.js";

let loaded: Promise<Record<string, unknown>> | undefined;

async function load(): Promise<Record<string, unknown>> {
  installRandom();
  const shared = { modules: { ...installNode(), "oloproof-sdk": sdk }, bundle: undefined as Bundle | undefined };
  Object.assign(globalThis, { oloproof: shared });
  await (0, eval)(new TextDecoder().decode(readFile(BUNDLE)));
  const { handler, applies } = shared.bundle ?? {};
  if (typeof handler !== "function") {
    throw new TypeError("what `callable` names is not a function");
  }
  // A second parameter that has a default is the app's own, and must not get the call.
  return { default: handler.length > 1 ? handler : (input: unknown) => handler(input), applies };
}

const loadOnce = (): Promise<Record<string, unknown>> => (loaded ??= load());

export const { answerer } = serveSystem(loadOnce, { name: null, version: null });
export const { evaluator } = serveJudge(loadOnce);
export const { simulator } = serveEnvironment(loadOnce);

export const preparation = {
  async freeze(): Promise<boolean> {
    try {
      await loadOnce();
    } catch {
      return false;
    }
    // The engine compiles its own functions on first use, which every case would otherwise pay for.
    const echo = async (): Promise<Record<string, unknown>> => ({ default: (input: unknown) => input });
    const request = { input: '{"list": [1, "text"]}', config: "{}", replicate: 0, attempt: 1 };
    await serveSystem(echo, { name: null, version: null }).answerer.answer(request);
    closeFolders();
    forgetRandomNumbers();
    return true;
  },
};
