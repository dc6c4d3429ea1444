// Without `Intl`, these would quietly sort and format otherwise than where the code was written.

const DEPENDENT: [object, string[]][] = [
  [String.prototype, ["localeCompare"]],
  [Number.prototype, ["toLocaleString"]],
  [BigInt.prototype, ["toLocaleString"]],
  [Date.prototype, ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]],
];

for (const [prototype, names] of DEPENDENT) {
  for (const name of names) {
    const value = (): never => {
      throw new Error(`${name} needs Intl, which the sandbox lacks; compare or format by hand`);
    };
    Object.defineProperty(prototype, name, { value });
  }
}
