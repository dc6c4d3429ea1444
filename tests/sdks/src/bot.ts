// Ordinary uses of popular packages. Each must give the same in the sandbox as under Node.js.

import "dotenv/config";

import { readFileSync, readdirSync } from "node:fs";
import path from "node:path";

import { openai as provider } from "@ai-sdk/openai";
import { Output, generateText, streamText } from "ai";
import OpenAI from "openai";
import { zodResponseFormat } from "openai/helpers/zod";
import { z } from "zod";

import { folder, note } from "./notes/read.ts";

const client = new OpenAI();
const ask = { model: "m", messages: [{ role: "user" as const, content: "Hi" }] };
const Label = z.object({ label: z.string(), score: z.number() });

const uses: Record<string, () => unknown> = {
  chat: async () => (await client.chat.completions.create(ask)).choices[0]?.message.content,
  stream: async () => {
    const pieces = [];
    for await (const chunk of await client.chat.completions.create({ ...ask, stream: true })) {
      pieces.push(chunk.choices[0]?.delta.content);
    }
    return pieces;
  },
  parse: async () => {
    const reply = await client.chat.completions.parse({ ...ask, response_format: zodResponseFormat(Label, "label") });
    return reply.choices[0]?.message.parsed;
  },
  generate: async () => (await generateText({ model: provider("m"), prompt: "Hi" })).text,
  object: async () =>
    (await generateText({ model: provider.chat("m"), prompt: "Hi", output: Output.object({ schema: Label }) })).output,
  streamed: () => streamText({ model: provider.chat("m"), prompt: "Hi" }).text,
  node: () => [note, folder, readdirSync("notes"), readFileSync(path.join("notes", "a.txt")).toString("base64"), process.env.MODE],
  hasty: async () => [
    await client.chat.completions.create({ ...ask, model: "slow" }, { timeout: 200, maxRetries: 0 }).catch(() => "late"),
    await fetch(new Request("http://127.0.0.1:1", { signal: AbortSignal.abort("no need") })).catch(String),
  ],
  decoded: async () => {
    const halves = [[0xc3], [0xa9]].map((bytes) => new Uint8Array(bytes));
    const stream = new ReadableStream({ pull: (it) => (halves.length ? it.enqueue(halves.shift()) : it.close()) });
    let text = "";
    for await (const piece of stream.pipeThrough(new TextDecoderStream())) {
      text += piece;
    }
    return text;
  },
  fails: () => {
    throw new RangeError("no idea");
  },
};

export async function answer(input: { use: string }, own = "kept"): Promise<unknown> {
  return [await uses[input.use]?.(), own];
}
