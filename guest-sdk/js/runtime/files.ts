import { type Descriptor, getDirectories } from "wasi:filesystem/preopens@0.2.12";

let root: Descriptor | undefined;

export function readFile(path: string): Uint8Array {
  const file = open(path);
  try {
    const contents = new Uint8Array(Number(file.stat().size));
    for (let filled = 0; filled < contents.length; ) {
      const [chunk, ended] = file.read(BigInt(contents.length - filled), BigInt(filled));
      contents.set(chunk, filled);
      filled = ended ? contents.length : filled + chunk.length;
    }
    return contents;
  } finally {
    // The host allows few handles, and the garbage collector is in no hurry.
    const dispose = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("dispose");
    (file as unknown as Record<symbol, () => void>)[dispose]?.();
  }
}

function open(path: string): Descriptor {
  const advice = `the sandbox has no such file; add \`files: [${path}]\` in oloproof.yaml`;
  root ??= getDirectories()[0]?.[0];
  if (!root) {
    throw new Error(advice);
  }
  try {
    // The host places a file from outside the project at its path less any leading `/` or `../`.
    return root.openAt({}, path.replace(/^(\/|\.\.\/)+/, ""), {}, { read: true });
  } catch (cause) {
    const code = (cause as { payload?: string }).payload;
    throw new Error(code === "no-entry" ? advice : `cannot open ${path}: ${code}`, { cause });
  }
}
