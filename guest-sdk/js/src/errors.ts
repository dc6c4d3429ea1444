/**
 * A failure outside the system, such as a provider's timeout. The host calls again only if it is
 * `retryable`, and never sooner than `retryAfterMs`. Otherwise the case is missing.
 */
export class TransientError extends Error {
  override readonly name = "TransientError";
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: { retryable?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.retryable = options.retryable ?? false;
    this.retryAfterMs = options.retryAfterMs;
  }
}
