import js from "@eslint/js";
import typescript from "typescript-eslint";

const BROWSER = [
  "addEventListener", "dispatchEvent", "document", "DOMParser", "Event", "fetch", "history", "location", "matchMedia",
  "setTimeout", "URLSearchParams",
];

export default [
  { ignores: ["**/target/", "packaged/"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["host/report/html/*.js"],
    languageOptions: { globals: Object.fromEntries(BROWSER.map((name) => [name, "readonly"])) },
  },
  {
    files: ["tests/**"],
    languageOptions: { globals: { console: "readonly", fetch: "readonly", setTimeout: "readonly" } },
  },
];
