import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc checks names, and knows that the page's scripts share one scope.
      "no-undef": "off",
      eqeqeq: "error",
      "prefer-const": ["error", { destructuring: "all" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Names stay text." })),
      ],
    },
  },
  { files: ["gpu-timing/**"], languageOptions: { sourceType: "script" } },
];
