// The test guest's orders, for the table of behaviours.

import { TransientError } from "oloproof-sdk";

async function converse(call) {
  const request = {
    messages: [
      { role: "system", content: "Be brief" },
      { role: "user", content: "Add" },
    ],
    tools: [{ name: "add", description: "Adds", parameters: { type: "object" } }],
    toolChoice: "add",
    format: { type: "object" },
    maxTokens: 50,
    temperature: 0.5,
    stop: ["END"],
  };
  const first = await call.complete("writer", request);
  request.messages.push(first, { role: "tool", content: "3", toolCallId: first.toolCalls[0].id });
  return [first.toolCalls[0].arguments, (await call.complete("writer", request)).content];
}

async function post({ url, body }) {
  const response = await fetch(url, { method: "POST", body, headers: { "x-guest": "1" } });
  return { status: response.status, echo: response.headers.get("x-echo"), body: await response.text() };
}

function obey(mode, argument, call) {
  switch (mode) {
    case "config":
      return call.config;
    case "env":
      return call.env[argument];
    case "read":
      // More often than the host has handles.
      return Array.from({ length: 600 }, () => call.readText(argument)).pop();
    case "fail":
      throw new Error(argument);
    case "log":
      return console.log(argument);
    case "usage":
      return call.usage({
        inputTokens: argument.input,
        outputTokens: argument.output,
        costUsd: argument.usd,
      });
    case "artifact":
      return call.artifact(argument, { attempt: call.attempt });
    case "ask":
      return call.ask("writer", argument);
    case "converse":
      return converse(call);
    case "fetch":
      return post(argument);
    case "locale":
      return "a".localeCompare("B");
    case "random":
      return Math.random();
    case "nan":
      return Number.NaN;
    case "spin":
      for (;;);
  }
}

export default async function answer(order, call) {
  const found = (await obey(order.mode, order.with, call)) ?? null;
  if (call.attempt <= (order.fail_times ?? 0)) {
    const options = { retryable: order.retryable, retryAfterMs: order.retry_after_ms };
    throw new TransientError("provider timed out", options);
  }
  return { label: order.label, found, attempt: call.attempt };
}
