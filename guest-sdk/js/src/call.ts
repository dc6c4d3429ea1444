import { toJson } from "./json.ts";
import type { ModelRequest, Reply, Tool, ToolResult } from "./models.ts";

/** What a piece of work cost. Leave out what is not known: absent is not zero. */
export interface Usage {
  model?: string;
  inputTokens?: number;
  outputTokens?: number;
  costUsd?: number;
}

const USAGE_KEYS = ["model", "inputTokens", "outputTokens", "costUsd"];

/** Evidence beside the answer, such as retrieved documents. */
export interface Artifact {
  kind: string;
  payload: unknown;
}

export interface CallSettings {
  config?: Record<string, unknown>;
  attempt?: number;
  replicate?: number;
  env?: Record<string, string>;
  /** For a unit test: the text of each granted file, by its path. */
  files?: Record<string, string>;
  /** For a unit test: a stand-in for each model, by its name. */
  models?: Record<string, (request: ModelRequest) => Reply>;
}

/**
 * The call in progress: its settings, its files, and the place to record usage and artifacts.
 * A unit test makes its own, and reads back the records.
 */
export class Call {
  /** The `config` that the project gives this system or judge. */
  readonly config: Record<string, unknown>;
  /** 1 for the first try, 2 for the first retry, and so on. */
  readonly attempt: number;
  /** Which of the case's independent repeats this is, from 0. */
  readonly replicate: number;
  /** The `env` that the project gives it. */
  readonly env: Record<string, string>;
  readonly recordedUsage: Usage[] = [];
  readonly recordedArtifacts: Artifact[] = [];
  readonly #files: Map<string, string>;
  readonly #models: Map<string, (request: ModelRequest) => Reply>;

  constructor(settings: CallSettings = {}) {
    this.config = settings.config ?? {};
    this.attempt = settings.attempt ?? 1;
    this.replicate = settings.replicate ?? 0;
    this.env = settings.env ?? {};
    this.#files = new Map(Object.entries(settings.files ?? {}));
    this.#models = new Map(Object.entries(settings.models ?? {}));
  }

  /** The text that a granted model gives for one prompt. */
  async ask(model: string, prompt: string): Promise<string> {
    return (await this.complete(model, { messages: [{ role: "user", content: prompt }] })).content;
  }

  /**
   * A granted model's next turn. Its usage is recorded for you, and a failure that may pass throws
   * a retryable `TransientError`.
   */
  async complete(model: string, request: ModelRequest): Promise<Reply> {
    const standIn = this.#models.get(model);
    if (!standIn) {
      throw new Error(`there is no model ${model}: pass it in the \`models\` of this Call`);
    }
    return standIn(request);
  }

  /** The tools of the case's environment, as `complete` takes them. */
  tools(): Tool[] {
    return [];
  }

  /**
   * Runs a tool, and the host records the call. `args` may be JSON text, as a model writes it. A wrong
   * name or wrong arguments give a result with `isError`, and throw nothing.
   */
  async callTool(name: string, args: object | string = {}): Promise<ToolResult> {
    return this.runTool(name, typeof args === "string" ? args : toJson(args, "a tool's arguments"));
  }

  /** Adds to the case's usage. */
  usage(usage: Usage): void {
    const unknown = Object.keys(usage).find((key) => !USAGE_KEYS.includes(key));
    if (unknown) {
      throw new TypeError(`usage has no ${unknown}; use ${USAGE_KEYS.join(", ")}`);
    }
    for (const tokens of [usage.inputTokens ?? 0, usage.outputTokens ?? 0]) {
      if (!Number.isSafeInteger(tokens) || tokens < 0) {
        throw new RangeError(`tokens are a whole number from 0, not ${tokens}`);
      }
    }
    this.keepUsage(usage);
  }

  /** Keeps any JSON value with the answer. */
  artifact(kind: string, payload: unknown): void {
    this.keepArtifact(kind, toJson(payload, `the artifact ${kind}`));
  }

  /** A granted file, as UTF-8 text. */
  readText(path: string): string {
    return new TextDecoder("utf-8", { fatal: true }).decode(this.readBytes(path));
  }

  /** A granted file. */
  readBytes(path: string): Uint8Array {
    const text = this.#files.get(path);
    if (text === undefined) {
      throw new Error(`there is no file ${path}: pass it in the \`files\` of this Call`);
    }
    return new TextEncoder().encode(text);
  }

  /** A unit test overrides this and `tools`. */
  protected runTool(name: string, json: string): ToolResult {
    return { content: `Error: there is no environment to run ${name}(${json})`, isError: true };
  }

  protected keepUsage(usage: Usage): void {
    this.recordedUsage.push(usage);
  }

  protected keepArtifact(kind: string, json: string): void {
    this.recordedArtifacts.push({ kind, payload: JSON.parse(json) });
  }
}
