import type { Artifact, Call } from "./call.ts";

type MaybeAsync<T> = T | Promise<T>;

/** Answers a case's `input` with any JSON value. */
export type System<Input = unknown, Output = unknown> = (
  input: Input,
  call: Call,
) => MaybeAsync<Output>;

/** A case as the dataset gives it. */
export interface Scenario<Input = unknown, Expected = unknown> {
  input: Input;
  expected: Expected | undefined;
  metadata: Record<string, unknown>;
}

/** A case with the system's answer. */
export interface Case<Input = unknown, Expected = unknown, Output = unknown>
  extends Scenario<Input, Expected> {
  output: Output;
  /** What the system recorded, in order. */
  artifacts: Artifact[];
}

export type Judgment = ({ passed: boolean } | { score: number }) & { rationale?: string };

/** Passes or fails an answer, or scores it. */
export type Judge<Input = unknown, Expected = unknown, Output = unknown> = (
  judged: Case<Input, Expected, Output>,
  call: Call,
) => MaybeAsync<boolean | number | Judgment>;

/**
 * A judge's optional export `applies`. It never sees the answer. Exclusions are counted by their
 * reason, such as `no_tests`.
 */
export type Applies<Input = unknown, Expected = unknown> = (
  scenario: Scenario<Input, Expected>,
  call: Call,
) => MaybeAsync<boolean | { excluded: string }>;
