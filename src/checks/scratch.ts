import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isWithin } from "../terraform/sandbox/mount-table.ts";

/** Lends a folder with these files, outside the work folder: a plan running beside a check cannot touch it. */
export async function withScratch<T>(
  dataDir: string,
  files: Iterable<[path: string, content: string]>,
  use: (dir: string) => Promise<T>,
): Promise<T> {
  const parent = resolve(dataDir, "checks");
  await mkdir(parent, { recursive: true });
  const dir = await mkdtemp(join(parent, "scratch-"));
  try {
    for (const [path, content] of files) {
      const file = join(dir, path);
      if (!isWithin(file, dir)) throw new Error(`${path} leads out of the repository.`);
      await mkdir(dirname(file), { recursive: true });
      await writeFile(file, content);
    }
    return await use(dir);
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}
