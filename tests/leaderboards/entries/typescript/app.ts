// Gives the label of the first word of words.txt that the text has.
import { readFileSync } from "node:fs";

export function answer(text: string): string {
  const found = new Set(text.toLowerCase().match(/[a-z]+/g));
  const rows = readFileSync("words.txt", "utf8").split("\n");
  return rows.map((row) => row.split(" ")).find(([word]) => found.has(word ?? ""))?.[1] ?? "unknown";
}
