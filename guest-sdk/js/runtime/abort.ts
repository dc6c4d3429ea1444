// The engine's `fetch` takes no notice of a signal, by which SDKs keep their timeouts.

const send = globalThis.fetch;

// The engine's own leaves an exception pending, which crashes the instance.
AbortSignal.prototype.throwIfAborted = function (this: AbortSignal): void {
  if (this.aborted) {
    throw this.reason;
  }
};

/** Reads through to the options, since a `Request` may stand for them, and has no fields to copy. */
function withoutSignal(options: RequestInit): RequestInit {
  return new Proxy({}, { get: (_, key) => (key === "signal" ? undefined : Reflect.get(options, key)) });
}

globalThis.fetch = (resource: RequestInfo | URL, options?: RequestInit): Promise<Response> => {
  const signal = options?.signal ?? (resource instanceof Request ? resource.signal : undefined);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason));
    send(resource, withoutSignal(options ?? {})).then(resolve, reject);
  });
};

export {};
