// What every call to the project's code has in common: its records, and how it can end.

import { recordArtifact, recordUsage } from "oloproof:eval/recorder@0.1.0";
import { callTool, listTools } from "oloproof:eval/tools@0.1.0";
import { getEnvironment } from "wasi:cli/environment@0.2.12";

import { Call, type ModelRequest, type Reply, type Tool, type ToolResult, TransientError, type Usage } from "../src/index.ts";
import { readFile } from "./files.ts";
import "./locales.ts";
import { type CallError, complete } from "./models.ts";

/** Gives the project's module, which runs its top level on first use. */
export type Load = () => Promise<Record<string, unknown>>;

/** Hands each record over at once, so that a later crash does not lose it. */
export class HostCall extends Call {
  constructor(config: string, attempt = 1, replicate = 0) {
    const env = Object.fromEntries(getEnvironment());
    super({ config: JSON.parse(config) as Record<string, unknown>, attempt, replicate, env });
  }

  override async complete(model: string, request: ModelRequest): Promise<Reply> {
    return complete(model, request);
  }

  override tools(): Tool[] {
    return listTools().map((tool) => ({ ...tool, parameters: JSON.parse(tool.parameters) as object }));
  }

  protected override runTool(name: string, json: string): ToolResult {
    return callTool(name, json);
  }

  override readBytes(path: string): Uint8Array {
    return readFile(path);
  }

  protected override keepUsage({ model, inputTokens, outputTokens, costUsd }: Usage): void {
    const whole = (count?: number): bigint | undefined => (count == null ? undefined : BigInt(count));
    recordUsage({ model, inputTokens: whole(inputTokens), outputTokens: whole(outputTokens), costUsd });
  }

  protected override keepArtifact(kind: string, payload: string): void {
    recordArtifact({ kind, payload });
  }
}

export async function defaultExport<Handler>(load: Load): Promise<Handler> {
  const handler = (await load()).default;
  if (typeof handler !== "function") {
    throw new TypeError("the package must export its function with `export default`");
  }
  return handler as Handler;
}

/** Turns whatever the call throws into the contract's error. Left alone, it would be a trap. */
export async function guarded<Result>(call: () => Promise<Result>): Promise<Result> {
  try {
    return await call();
  } catch (cause) {
    throw Object.assign(new Error("the call failed", { cause }), { payload: toCallError(cause) });
  }
}

function toCallError(thrown: unknown): CallError {
  if (thrown instanceof TransientError) {
    const wait = Math.min(Number.MAX_SAFE_INTEGER, Math.max(0, Number(thrown.retryAfterMs) || 0));
    // Rounded up, so that the retry is never early.
    const retryAfterMs = BigInt(Math.ceil(wait));
    const { message, retryable } = thrown;
    return { tag: "transient", val: { message, retryable: Boolean(retryable), retryAfterMs } };
  }
  if (thrown instanceof Error) {
    console.error(`${String(thrown)}\n${thrown.stack}`);
    return { tag: "failed", val: String(thrown) };
  }
  return { tag: "failed", val: typeof thrown === "string" ? thrown : `threw ${JSON.stringify(thrown)}` };
}
