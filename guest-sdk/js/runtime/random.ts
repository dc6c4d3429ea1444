// A `Math.random` that starts afresh in each case. The engine's own keeps a state, which a snapshot would share.

const words = new Uint32Array(128);
let used = words.length;

function random(): number {
  if (used === words.length) {
    crypto.getRandomValues(words);
    used = 0;
  }
  // 21 bits and 32 make the 53 of a number.
  return (((words[used++] ?? 0) >>> 11) * 2 ** 32 + (words[used++] ?? 0)) / 2 ** 53;
}

export function installRandom(): void {
  Math.random = random;
}

export function forgetRandomNumbers(): void {
  used = words.length;
}
