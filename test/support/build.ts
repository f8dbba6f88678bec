import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import * as esbuild from "esbuild";
import { execa } from "execa";
import manifest from "../../package.json" with { type: "json" };

/** Compiles src into a package of this run's own. Tests find its modules in TFCHAT_DIST, and run TFCHAT_BIN. */
export default async function build() {
  await mkdir(".cache", { recursive: true });
  const dir = await mkdtemp(resolve(".cache/build-"));
  const remove = () => rm(dir, { recursive: true, force: true });
  const [dist, bundled] = [join(dir, "dist"), join(dir, "bundled/cli")];
  try {
    await execa("tsc", ["--noCheck", "--outDir", dist], { preferLocal: true });
    await bundle(dist, bundled);
  } catch (error) {
    await remove();
    throw error;
  }
  const shipped = ["package.json", ...manifest.files.filter((file) => file !== "dist")];
  await Promise.all(shipped.map((file) => symlink(resolve(file), join(dir, file))));
  process.env.TFCHAT_DIST = dist;
  process.env.TFCHAT_BIN = join(bundled, "main.js");
  return remove;
}

/** The tests start the bot hundreds of times, and bundled it starts in a third of the time. */
function bundle(dist: string, outdir: string) {
  return esbuild.build({
    // A thread loads the file that started it, so that file stays apart.
    entryPoints: { main: join(dist, "cli/main.js"), thread: join(dist, "jobs/plan/review-thread.js") },
    outdir,
    bundle: true,
    splitting: true,
    keepNames: true,
    format: "esm",
    platform: "node",
    banner: {
      js: `import { createRequire as requireFrom } from "node:module";
        const require = requireFrom(import.meta.url), __dirname = new URL(".", import.meta.url).pathname,
          __filename = new URL(import.meta.url).pathname;`,
    },
  });
}
