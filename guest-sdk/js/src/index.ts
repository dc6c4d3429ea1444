/**
 * Write a system or a judge for `oloproof` as one function, the default export of its package.
 *
 * `oloproof build` has this package built in. Install it for its types and for unit tests.
 */

export { Call } from "./call.ts";
export type { Artifact, CallSettings, Usage } from "./call.ts";
export { TransientError } from "./errors.ts";
export type { Applies, Case, Judge, Judgment, Scenario, System } from "./handlers.ts";
export type { Message, ModelRequest, Reply, Tool, ToolCall, ToolResult } from "./models.ts";
export { EndConversation, ToolError } from "./environments.ts";
export type { Environment, EnvironmentTool, RunningEnvironment } from "./environments.ts";
