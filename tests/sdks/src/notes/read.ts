import { readFile } from "node:fs/promises";

export const note = await readFile(new URL("../../notes/a.txt", import.meta.url), "utf8");
export const folder = new URL(".", import.meta.url).pathname.split("/").at(-2);
