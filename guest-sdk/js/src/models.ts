/** A function that the model may ask to have called. `parameters` is a JSON Schema. */
export interface Tool {
  name: string;
  description: string;
  parameters: object;
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them, which is not always valid JSON. */
  arguments: string;
}

export interface ToolResult {
  content: string;
  isError: boolean;
}

export type Message =
  | { role: "system" | "user"; content: string }
  | { role: "assistant"; content: string; toolCalls?: ToolCall[] }
  | { role: "tool"; content: string; toolCallId: string; isError?: boolean };

export interface ModelRequest {
  messages: Message[];
  tools?: Tool[];
  /** `auto`, `required` or a tool's name. */
  toolChoice?: string;
  /** Or a JSON Schema. */
  format?: "text" | "json" | object;
  maxTokens?: number;
  temperature?: number;
  stop?: string[];
}

/** The model's turn, which can be added to the conversation as it is. */
export interface Reply {
  role: "assistant";
  content: string;
  toolCalls: ToolCall[];
  finishReason: "complete" | "tool-calls" | "length" | "refusal";
}
