// Reading the files that a guest is granted.

import { recordArtifact } from "oloproof:eval/recorder@0.1.0";
import { type Descriptor, getDirectories } from "wasi:filesystem/preopens@0.2.12";

const MOST_ABSENT = 20;

let folders: [Descriptor, string][] | undefined;
const absent = new Set<string>();

export function readFile(path: string): Uint8Array {
  return using(open(path), (file) => {
    const contents = new Uint8Array(Number(file.stat().size));
    for (let filled = 0; filled < contents.length; ) {
      const [chunk, ended] = file.read(BigInt(contents.length - filled), BigInt(filled));
      contents.set(chunk, filled);
      filled = ended ? contents.length : filled + chunk.length;
    }
    return contents;
  });
}

export function describeFile(path: string): { type: string; size: bigint } {
  return using(open(path), (file) => file.stat());
}

export function listFolder(path: string): string[] {
  return using(open(path), (folder) =>
    using(folder.readDirectory(), (entries) => {
      const names = [];
      for (let entry; (entry = entries.readDirectoryEntry()); ) {
        names.push(entry.name);
      }
      return names;
    }),
  );
}

/** Gives up the handles, which mean nothing in another instance. */
export function closeFolders(): void {
  folders?.forEach(([folder]) => using(folder, () => undefined));
  folders = undefined;
}

/** The host allows few handles, and the garbage collector is in no hurry. */
function using<Handle, Result>(handle: Handle, use: (handle: Handle) => Result): Result {
  try {
    return use(handle);
  } finally {
    const dispose = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("dispose");
    (handle as Record<symbol, () => void>)[dispose]?.();
  }
}

function open(path: string): Descriptor {
  folders ??= getDirectories();
  const [folder, name] = folders.find(([, name]) => path.startsWith(`${name}/`)) ?? folders[0] ?? [];
  // The host places a file from outside the project at its path less any leading `/` or `../`.
  const inside = path.startsWith(`${name}/`) ? path.slice(`${name}/`.length) : path.replace(/^(\/|\.\.\/)+/, "");
  let cause: unknown = { payload: "no-entry" };
  try {
    if (folder) {
      return folder.openAt({}, inside || ".", {}, { read: true });
    }
  } catch (thrown) {
    cause = thrown;
  }
  const code = (cause as { payload?: string }).payload;
  if (code !== "no-entry") {
    throw new Error(`cannot open ${path}: ${code}`, { cause });
  }
  // Code may carry on without the file. The host can tell whether it should have been granted.
  if (absent.size < MOST_ABSENT && !absent.has(inside)) {
    recordArtifact({ kind: "oloproof/absent-paths", payload: JSON.stringify([...absent.add(inside)]) });
  }
  const advice = `the sandbox has no such file; add \`files: [${inside}]\` in oloproof.yaml`;
  throw Object.assign(new Error(advice), { code: "ENOENT" });
}
