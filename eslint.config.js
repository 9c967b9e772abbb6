import js from "@eslint/js";
import globals from "globals";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Users' text must stay text: build elements with h().",
}));

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, Plotly: "readonly", SwaggerUIBundle: "readonly" } },
    rules: { eqeqeq: ["error", "smart"], "prefer-const": "error", "no-restricted-properties": ["error", ...asHtml] },
  },
];
