// The parts of web streams that SDKs use to read a streamed reply, and that the engine lacks.

class TextDecoderStream extends TransformStream<BufferSource, string> {
  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const pass = (text: string, controller: TransformStreamDefaultController<string>): void => {
      if (text) {
        controller.enqueue(text);
      }
    };
    super({
      transform: (bytes, controller) => pass(decoder.decode(bytes, { stream: true }), controller),
      flush: (controller) => pass(decoder.decode(), controller),
    });
  }
}

class TextEncoderStream extends TransformStream<string, Uint8Array> {
  constructor() {
    super({ transform: (text, controller) => controller.enqueue(new TextEncoder().encode(text)) });
  }
}

async function* chunks(this: ReadableStream<unknown>): AsyncGenerator<unknown> {
  const reader = this.getReader();
  try {
    for (let next; !(next = await reader.read()).done; ) {
      yield next.value;
    }
  } finally {
    reader.releaseLock();
  }
}

Object.assign(globalThis, { TextDecoderStream, TextEncoderStream });
Object.assign(ReadableStream.prototype, { [Symbol.asyncIterator]: chunks, values: chunks });

export {};
