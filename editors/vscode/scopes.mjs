// Highlights each file named with VS Code's own engine, and prints its tokens as a line of JSON, for the tests.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const { resolve } = createRequire(import.meta.url);
await oniguruma.loadWASM(readFileSync(resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({ onigLib: Promise.resolve(oniguruma), loadGrammar: async () => null });
const grammarPath = resolve("./syntaxes/afsm.tmLanguage.json");
const grammar = await registry.addGrammar(textmate.parseRawGrammar(readFileSync(grammarPath, "utf8"), grammarPath));

for (const path of process.argv.slice(2)) {
  let stack = textmate.INITIAL;
  const tokens = readFileSync(path, "utf8")
    .split("\n")
    .flatMap((line) => {
      const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
      stack = ruleStack;
      return [...tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.at(-1)]), ["\n", ""]];
    });
  console.log(JSON.stringify(tokens));
}
