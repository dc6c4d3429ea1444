import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/target/", "packaged/"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    files: ["host/report/html/*.js"],
    languageOptions: { globals: { document: "readonly", matchMedia: "readonly" } },
  },
  {
    files: ["tests/**"],
    languageOptions: { globals: { console: "readonly", fetch: "readonly", setTimeout: "readonly" } },
  },
];
