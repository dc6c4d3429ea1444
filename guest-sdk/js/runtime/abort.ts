// The engine's `fetch` takes no notice of a signal, by which SDKs keep their timeouts.

const send = globalThis.fetch;

globalThis.fetch = (resource: RequestInfo | URL, options?: RequestInit): Promise<Response> => {
  const { signal, ...others } = options ?? {};
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => reject(signal.reason));
    send(resource, others).then(resolve, reject);
  });
};

export {};
