import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Header } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { unpackFiles } from "../../src/terraform/files/packed-files.ts";
import { httpBackend, privateModule, repository } from "./fixtures.ts";
import { worker } from "./worker.ts";

const zipTo = (name: string, path: string) => `
data "archive_file" "${name}" {
  type                    = "zip"
  source_content          = "handler"
  source_content_filename = "index.js"
  output_path             = "\${path.module}/${path}"
}
resource "terraform_data" "${name}" {
  provisioner "local-exec" { command = "test -s \${data.archive_file.${name}.output_path}" }
}`;

test("another worker applies with the files that the plan made, and needs no module's source", async () => {
  const backend = await httpBackend();
  const { server, gitEnv } = await privateModule({ "main.tf": zipTo("external", "builds/a.zip") });
  const remote = repository({
    ".gitignore": "*.zip\n",
    "modules/m/main.tf": zipTo("hidden", ".terraform/b.zip"),
    "app/backend.tf": backend.block("app"),
    "app/main.tf": `${zipTo("beside", "../@dist/関数.zip")}
      module "m" { source = "../modules/m" }
      module "lib" { source = "git::${server.url}?ref=v1.0.0" }`,
  });
  const [planner, applier] = [
    await worker(remote, { sharedWorkers: true }),
    await worker(remote, { sharedWorkers: true }),
  ];
  const { bundle } = await planner.plan({ gitEnv });
  rmSync(planner.dataDir, { recursive: true });
  server.state = "down";
  expect(await applier.apply(bundle)).toMatchObject({ exit: "succeeded", errors: "" });
  expect(backend.addresses("app")).toHaveLength(3);
  await expect(applier.apply(bundle.subarray(0, 99))).rejects.toThrow("damaged");
});

function emptyFileAt(path: string) {
  const archive = Buffer.alloc(3 * 512);
  new Header({ path, type: "File", size: 0, mode: 0o644, mtime: new Date() }).encode(archive);
  return archive;
}

test("unpacking stays inside the folder", async () => {
  const dir = mkdtempSync(join(tmpdir(), "tfchat-unpack-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const [tree, outside] = [join(dir, "tree"), join(dir, "outside")];
  for (const folder of [tree, outside]) mkdirSync(folder);
  symlinkSync(outside, join(tree, "link"));
  const unpack = (archive: Uint8Array, links = {}) => unpackFiles(tree, ".", { archive, links });

  await unpack(emptyFileAt("fine"));
  expect(existsSync(join(tree, "fine"))).toBe(true);
  for (const path of ["../outside/x", join(outside, "x")])
    await expect(unpack(emptyFileAt(path))).rejects.toThrow("cannot be unpacked");
  await expect(unpack(new Uint8Array(), { "../outside/x": "y" })).rejects.toThrow("cannot be unpacked");
  await Promise.allSettled([unpack(emptyFileAt("link/x"))]);
  await unpack(new Uint8Array(), { a: outside, "a/x": "y" });
  expect(readdirSync(outside)).toEqual([]);
});
