// The parts of Node.js that apps commonly use, and that the sandbox can have.

import { Buffer } from "buffer";
import path from "path-browserify";
import { getEnvironment } from "wasi:cli/environment@0.2.12";

import { describeFile, listFolder, readFile } from "./files.ts";

type Location = string | URL;
type Options = string | { encoding?: string | null } | undefined;

function pathOf(location: Location): string {
  return path.resolve("/", location instanceof URL ? decodeURIComponent(location.pathname) : location);
}

function readFileSync(location: Location, options?: Options): Uint8Array | string {
  const contents = Buffer.from(readFile(pathOf(location)));
  const encoding = typeof options === "string" ? options : options?.encoding;
  return encoding ? contents.toString(encoding) : contents;
}

function statSync(location: Location): object {
  const { type, size } = describeFile(pathOf(location));
  return { size: Number(size), isFile: () => type === "regular-file", isDirectory: () => type === "directory" };
}

function existsSync(location: Location): boolean {
  try {
    return Boolean(statSync(location));
  } catch {
    return false;
  }
}

function readdirSync(location: Location, options?: { withFileTypes?: boolean }): unknown[] {
  const described = (name: string): object => ({ name, ...statSync(path.resolve(pathOf(location), name)) });
  const names = listFolder(pathOf(location)).sort();
  return options?.withFileTypes ? names.map(described) : names;
}

/** Sets `process` and `Buffer`, and returns the modules by their names. The host lists the same names. */
export function installNode(): Record<string, unknown> {
  const stream = (write: (text: string) => void): object => ({ write: (text: unknown) => write(String(text)) });
  const process = {
    env: Object.fromEntries(getEnvironment()),
    argv: [],
    platform: "wasi",
    versions: {},
    cwd: () => "/",
    nextTick: (run: (...values: unknown[]) => void, ...values: unknown[]) => queueMicrotask(() => run(...values)),
    emitWarning: (warning: unknown) => console.warn(warning),
    stdout: stream(console.log),
    stderr: stream(console.error),
  };
  const setImmediate = (run: () => void, ...values: unknown[]): number => setTimeout(run, 0, ...values);
  Object.assign(globalThis, { process, Buffer, global: globalThis, setImmediate });
  const promises = {
    readFile: async (location: Location, options?: Options) => readFileSync(location, options),
    readdir: async (location: Location, options?: { withFileTypes?: boolean }) => readdirSync(location, options),
    stat: async (location: Location) => statSync(location),
  };
  return {
    buffer: { Buffer },
    crypto: { randomUUID: () => crypto.randomUUID(), webcrypto: crypto },
    fs: { readFileSync, statSync, existsSync, readdirSync, promises },
    "fs/promises": promises,
    os: { EOL: "\n", homedir: () => "/home" },
    path,
    process,
    url: { URL, URLSearchParams, fileURLToPath: (url: Location) => pathOf(new URL(url)) },
  };
}
