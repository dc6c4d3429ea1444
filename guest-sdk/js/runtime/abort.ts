// The engine's `fetch` takes no notice of a signal, by which SDKs keep their timeouts.

const send = globalThis.fetch;
const signals = new WeakMap<Request, AbortSignal | null | undefined>();

// The engine's own leaves an exception pending, which crashes the instance.
AbortSignal.prototype.throwIfAborted = function (this: AbortSignal): void {
  if (this.aborted) {
    throw this.reason;
  }
};

globalThis.Request = new Proxy(Request, {
  construct(target, [resource, options]: [RequestInfo | URL, RequestInit?], made): Request {
    const { signal = signals.get(resource as Request), ...others } = options ?? {};
    const request = Reflect.construct(target, [resource, others], made) as Request;
    signals.set(request, signal);
    return request;
  },
});

globalThis.fetch = (resource: RequestInfo | URL, options?: RequestInit): Promise<Response> => {
  const { signal = signals.get(resource as Request), ...others } = options ?? {};
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason));
    send(resource, others).then(resolve, reject);
  });
};

export {};
