import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** What the browser loads of devDependencies. scripts/bundle-page.mjs replaces this module with its value. */
export const LIBRARY_FILES = [
  { name: "htmx.js", source: "htmx.org/dist/htmx.min.js" },
  { name: "blocks.css", source: "slack-blocks-to-jsx/dist/style.css" },
].map((file) => ({ ...file, text: readFileSync(require.resolve(file.source), "utf8") }));
