// Runs after tsc. Puts the demo page's packages into dist/, so that an install does not fetch each of them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const PAGE = "dist/demo/page";

const { metafile } = await build({
  entryPoints: ["src/demo/page/libraries.ts"],
  outfile: `${PAGE}/libraries.js`,
  bundle: true,
  minify: true,
  metafile: true,
  format: "esm",
  platform: "node",
  define: { "process.env.NODE_ENV": '"production"' },
  banner: {
    // React is CommonJS, and requires Node's own modules.
    js: `// The licences of the packages in this file are in LICENSES.txt.
import { createRequire } from "node:module"; const require = createRequire(import.meta.url);`,
  },
});

const { LIBRARY_FILES } = await import(pathToFileURL(`${PAGE}/library-files.js`).href);
writeFileSync(`${PAGE}/library-files.js`, `export const LIBRARY_FILES = ${JSON.stringify(LIBRARY_FILES)};\n`);

function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${name} has no licence file, so it cannot be bundled.`);
  const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

const bundled = [
  ...Object.keys(metafile.inputs),
  ...LIBRARY_FILES.map(({ source }) => `node_modules/${source}`),
];
const folders = bundled.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
const notices = new Set([...new Set(folders)].map(noticeOf).sort((a, b) => a.localeCompare(b)));
const sections = ["libraries.js and library-files.js contain these packages.", ...notices];
writeFileSync(`${PAGE}/LICENSES.txt`, `${sections.join(`\n\n${"-".repeat(80)}\n\n`)}\n`);
