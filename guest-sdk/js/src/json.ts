/** `JSON.stringify`, except that it throws where that would quietly write another value. */
export function toJson(value: unknown, what: string): string {
  const text = JSON.stringify(value, (_key, item: unknown) => {
    if (typeof item === "number" && !Number.isFinite(item)) {
      throw new TypeError(`${what} is not JSON: it holds ${item}`);
    }
    if (item instanceof Map || item instanceof Set || item instanceof Promise) {
      throw new TypeError(`${what} is not JSON: it holds a ${item.constructor.name}`);
    }
    return item;
  }) as string | undefined;
  if (text === undefined) {
    throw new TypeError(`${what} is not JSON: it is ${typeof value}`);
  }
  return text;
}
