// The export of the world `environment`.
import { EndConversation, type Environment, type RunningEnvironment, ToolError } from "../src/index.ts";
import { toJson } from "../src/json.ts";
import { HostCall, type Load, defaultExport, guarded } from "./calls.ts";

interface Setup {
  initialState: string;
  config: string;
  replicate: number;
}

interface ToolText {
  name: string;
  description: string;
  parameters: string;
}

interface ToolOutcome {
  content: string;
  isError: boolean;
  endsConversation: boolean;
}

interface Simulator {
  start(setup: Setup): Promise<ToolText[]>;
  runTool(name: string, json: string): Promise<ToolOutcome>;
  finalState(): Promise<string>;
}

/** The one environment of this instance. */
let running: RunningEnvironment;

export function serve(load: Load): { simulator: Simulator } {
  return {
    simulator: {
      start: (setup) => guarded(() => start(load, setup)),
      runTool: (name, json) => guarded(() => runTool(name, json)),
      finalState: () => guarded(async () => toJson(await running.state(), "the state")),
    },
  };
}

async function start(load: Load, { initialState, config, replicate }: Setup): Promise<ToolText[]> {
  const make = await defaultExport<Environment>(load);
  running = await make(JSON.parse(initialState), new HostCall(config, 1, replicate));
  if (typeof running?.state !== "function" || typeof running.tools !== "object") {
    throw new TypeError("an environment must return { tools, state }");
  }
  return Object.entries(running.tools).map(([name, { description = "", parameters }]) => {
    const zod = parameters as { toJSONSchema?(options: object): object } | undefined;
    const schema = zod?.toJSONSchema?.({ io: "input" }) ?? parameters ?? { type: "object", properties: {} };
    return { name, description, parameters: toJson(schema, `the schema of ${name}`) };
  });
}

async function runTool(name: string, json: string): Promise<ToolOutcome> {
  try {
    const tool = running.tools[name];
    const zod = tool?.parameters as { safeParse?(value: unknown): { data?: unknown; error?: Error } } | undefined;
    const { data, error } = zod?.safeParse?.(JSON.parse(json)) ?? { data: JSON.parse(json) as unknown };
    if (error) {
      throw new ToolError(error.message);
    }
    const returned = await tool?.run(data as never);
    const endsConversation = returned instanceof EndConversation;
    const result = (endsConversation ? returned.result : returned) ?? null;
    const content = typeof result === "string" ? result : toJson(result, "a tool's result");
    return { content, isError: false, endsConversation };
  } catch (thrown) {
    if (thrown instanceof ToolError) {
      return { content: `Error: ${thrown.message}`, isError: true, endsConversation: false };
    }
    throw thrown;
  }
}
