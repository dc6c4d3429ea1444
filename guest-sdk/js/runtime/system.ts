// The export of the world `system`.

import type { System } from "../src/index.ts";
import { toJson } from "../src/json.ts";
import { HostCall, type Load, defaultExport, guarded } from "./calls.ts";

interface Request {
  input: string;
  config: string;
  replicate: number;
  attempt: number;
}

interface Answerer {
  describe(): { name: string; version: string | undefined } | undefined;
  answer(request: Request): Promise<string>;
}

export function serve(
  load: Load,
  { name, version }: { name: string | null; version: string | null },
): { answerer: Answerer } {
  const answer = async ({ input, config, attempt, replicate }: Request): Promise<string> => {
    const system = await defaultExport<System>(load);
    const output = await system(JSON.parse(input), new HostCall(config, attempt, replicate));
    return toJson(output, "the answer");
  };
  return {
    answerer: {
      describe: () => (name ? { name, version: version ?? undefined } : undefined),
      answer: (request) => guarded(() => answer(request)),
    },
  };
}
