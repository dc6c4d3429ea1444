// Reads a café order, spelling mistakes and all. Put your own system here.

import { distance } from "fastest-levenshtein";
import type { Call } from "oloproof-sdk";

const MENU = ["espresso", "cappuccino", "latte", "mocha", "croissant", "muffin", "bagel", "scone"];
const NUMBERS = ["one", "two", "three", "four", "five", "six"];

interface Line {
  item: string;
  quantity: number;
}

export default async function answer(order: { text: string }, call: Call): Promise<Line[]> {
  const lines: Line[] = [];
  let quantity = 1;
  for (const word of order.text.toLowerCase().match(/[a-z]+|\d+/g) ?? []) {
    const item = MENU.find((name) => distance(name, word.replace(/s$/, "")) <= name.length / 4);
    if (item) {
      lines.push({ item, quantity });
      call.artifact("match/v1", { word, item });
      quantity = 1;
    } else {
      quantity = Number(word) || NUMBERS.indexOf(word) + 1 || quantity;
    }
  }
  return lines;
}
