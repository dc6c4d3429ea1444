// The SDK's calls to models, in the terms of the contract.

import * as contract from "oloproof:eval/models@0.1.0";

import { type Message, type ModelRequest, type Reply, TransientError } from "../src/index.ts";
import { toJson } from "../src/json.ts";

export type CallError =
  | { tag: "failed"; val: string }
  | { tag: "transient"; val: { message: string; retryable: boolean; retryAfterMs?: bigint } };

export function complete(model: string, request: ModelRequest): Reply {
  const { tools = [], toolChoice = "auto", format = "text", stop = [] } = request;
  const sent = {
    model,
    messages: request.messages.map(toContract),
    tools: tools.map((tool) => ({ ...tool, parameters: toJson(tool.parameters, "a tool's schema") })),
    toolChoice: ["auto", "required"].includes(toolChoice)
      ? { tag: toolChoice }
      : { tag: "named", val: toolChoice },
    format:
      typeof format === "object"
        ? { tag: "json-schema", val: toJson(format, "the reply's schema") }
        : { tag: format === "json" ? "json-object" : format },
    maxTokens: request.maxTokens,
    temperature: request.temperature,
    stop,
  };
  try {
    const { message, finishReason } = contract.complete(sent);
    return { role: "assistant", content: message.text, toolCalls: message.toolCalls, finishReason };
  } catch (cause) {
    const error = (cause as { payload?: CallError }).payload;
    if (error?.tag === "transient") {
      const { message, retryable, retryAfterMs } = error.val;
      throw new TransientError(message, { retryable, retryAfterMs: Number(retryAfterMs ?? 0) });
    }
    throw error ? new Error(error.val) : cause;
  }
}

function toContract(message: Message): object {
  switch (message.role) {
    case "assistant":
      return { tag: "assistant", val: { text: message.content, toolCalls: message.toolCalls ?? [] } };
    case "tool": {
      const { toolCallId: callId, content, isError = false } = message;
      return { tag: "tool", val: { callId, content, isError } };
    }
    default:
      return { tag: message.role, val: message.content };
  }
}
