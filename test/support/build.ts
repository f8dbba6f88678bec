import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { execa } from "execa";
import manifest from "../../package.json" with { type: "json" };

/** Compiles src into a package of this run's own, and gives tests its command line as TFCHAT_BIN. */
export default async function build() {
  await mkdir(".cache", { recursive: true });
  const dir = await mkdtemp(resolve(".cache/build-"));
  const remove = () => rm(dir, { recursive: true, force: true });
  try {
    await execa("tsc", ["--noCheck", "--outDir", join(dir, "dist")], { preferLocal: true });
  } catch (error) {
    await remove();
    throw error;
  }
  const shipped = ["package.json", ...manifest.files.filter((file) => file !== "dist")];
  await Promise.all(shipped.map((file) => symlink(resolve(file), join(dir, file))));
  process.env.TFCHAT_BIN = join(dir, manifest.bin.tfchat);
  return remove;
}
