const LOST_IN_JSON = [Map, Set, Promise, Error, RegExp];

/**
 * `JSON.stringify`, except that it throws where that would quietly write another value. A member
 * that is `undefined` is left out, as usual.
 */
export function toJson(value: unknown, what: string): string {
  const refuse = (found: string): never => {
    throw new TypeError(`${what} is not JSON: it holds ${found}`);
  };
  const check = function (this: Record<string, unknown>, key: string, item: unknown): unknown {
    if (typeof item === "number" && !Number.isFinite(item)) {
      refuse(String(item));
    }
    if (item === null && this[key] instanceof Date) {
      refuse("an invalid date");
    }
    if (typeof item === "function" || typeof item === "symbol" || (item === undefined && Array.isArray(this))) {
      refuse(`a value of type ${typeof item}`);
    }
    const lost = LOST_IN_JSON.find((kind) => item instanceof kind);
    return lost ? refuse(`an instance of ${lost.name}`) : item;
  };
  return (JSON.stringify(value, check) as string | undefined) ?? refuse("nothing but undefined");
}
