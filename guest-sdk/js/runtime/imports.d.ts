// What the runtime uses of its world, as componentize-js presents it.

declare module "oloproof:eval/recorder@0.1.0" {
  export function recordUsage(usage: {
    model: string | undefined;
    inputTokens: bigint | undefined;
    outputTokens: bigint | undefined;
    costUsd: number | undefined;
  }): void;
  export function recordArtifact(artifact: { kind: string; payload: string }): void;
}

declare module "oloproof:eval/models@0.1.0" {
  export function complete(request: object): {
    message: { text: string; toolCalls: { id: string; name: string; arguments: string }[] };
    finishReason: "complete" | "tool-calls" | "length" | "refusal";
  };
}

declare module "oloproof:eval/tools@0.1.0" {
  export function listTools(): { name: string; description: string; parameters: string }[];
  export function callTool(name: string, json: string): { content: string; isError: boolean };
}

declare module "wasi:cli/environment@0.2.12" {
  export function getEnvironment(): [string, string][];
}

declare module "wasi:filesystem/preopens@0.2.12" {
  export interface Descriptor {
    openAt(pathFlags: object, path: string, openFlags: object, flags: object): Descriptor;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
    stat(): { type: string; size: bigint };
    readDirectory(): { readDirectoryEntry(): { name: string } | undefined };
  }
  export function getDirectories(): [Descriptor, string][];
}

// The packages of the toolchain that the engine is built with.

declare module "buffer" {
  export const Buffer: { from(bytes: Uint8Array): Uint8Array & { toString(encoding: string): string } };
}

declare module "path-browserify" {
  const path: { resolve(...parts: string[]): string };
  export default path;
}
