import type { Call } from "./call.ts";

/** A tool of an environment. The host has checked the arguments against `parameters`. */
export interface EnvironmentTool {
  description: string;
  /** A JSON Schema, or a zod object. The default takes no arguments. */
  parameters?: object;
  /** Returns text, or any JSON value, for the agent. */
  run(args: never): unknown;
}

/** Makes the world of one episode from the case's `initial_state`. */
export type Environment<InitialState = unknown> = (
  initialState: InitialState,
  call: Call,
) => RunningEnvironment | Promise<RunningEnvironment>;

export interface RunningEnvironment {
  tools: Record<string, EnvironmentTool>;
  /** What the evaluators compare, once the episode has ended. */
  state(): unknown;
}

/**
 * A tool's refusal. The agent is told the message, and may go on. Anything else that a tool throws is
 * the environment's own failure, and makes the case missing.
 */
export class ToolError extends Error {
  override readonly name = "ToolError";
}

/** What a tool returns to end the conversation. The agent is told `result`. */
export class EndConversation {
  readonly result: unknown;

  constructor(result: unknown = "") {
    this.result = result;
  }
}
