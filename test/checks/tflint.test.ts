import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { zipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/support/hash.ts";
import { lint, placesOf, project } from "./setup.ts";

const ONLY_UNUSED =
  'config {\n  disabled_by_default = true\n}\nrule "terraform_unused_declarations" {\n  enabled = true\n}\n';
const NOTHING = "config {\n  disabled_by_default = true\n}\n";
const UNUSED = '\nvariable "unused" {}\n';
const checks = { tflint: "warn" };

test("lints the root, its modules and its subfolders by the default branch's config alone", async () => {
  const { repo, open } = await project(
    {
      ".tflint.hcl": { symlink: "ci/tflint.hcl" },
      "ci/tflint.hcl": ONLY_UNUSED,
      "app/main.tf": `${UNUSED}module "net" {\n  source = "../modules/net"\n}\n`,
      "app/modules/spare/main.tf": UNUSED,
      "app/nested/main.tf": `${UNUSED}terraform {\n  backend "local" {}\n}\n`,
      "modules/net/main.tf": UNUSED,
    },
    { checks },
  );
  repo.commit("work", {
    "ci/tflint.hcl": NOTHING,
    "app/.tflint.hcl": NOTHING,
    "modules/net/.tflint.hcl": NOTHING,
  });
  const [result] = await lint(await open("work"));
  expect(result).toMatchObject({ name: "tflint", status: "failed", blocks: false });
  expect(placesOf(result)).toEqual(["app/main.tf:2", "app/modules/spare/main.tf:2", "modules/net/main.tf:2"]);
  expect(result.problems[0].message).toContain("(terraform_unused_declarations)");
});

test("without a config on the default branch, the default rules apply", async () => {
  const { repo, open } = await project({ "main.tf": UNUSED }, { checks });
  repo.commit("work", { ".tflint.hcl": NOTHING });
  const [result] = await lint(await open("work", { dir: "." }));
  expect(placesOf(result)).toContain("main.tf:2");
});

test("a plugin in the branch is never run, and a missing one blocks even at level warn", async () => {
  const config = 'config { plugin_dir = ".tflint.d/plugins" }\nplugin "house" {\n  enabled = true\n}\n';
  const { repo, open } = await project({ ".tflint.hcl": config, "app/main.tf": UNUSED }, { checks });
  repo.commit("work", {
    "app/.tflint.d/plugins/tflint-ruleset-house": { executable: "#!/bin/sh\ntouch ran\n" },
  });
  const job = await open("work");
  const [result] = await lint(job);
  expect(result).toMatchObject({ status: "error", blocks: true });
  expect(result.problems[0].message).toContain('Plugin "house" not found');
  expect(existsSync(join(job.folder.rootDir, "ran"))).toBe(false);
});

test("a worker without tflint blocks and says so", async () => {
  const { open } = await project({ "app/main.tf": UNUSED }, { checks, env: { PATH: "/nowhere" } });
  expect(await lint(await open())).toEqual([
    {
      name: "tflint",
      status: "error",
      blocks: true,
      problems: [{ message: expect.stringContaining("not installed") }],
    },
  ]);
});

test("a plugin is downloaded once, into a folder that a job cannot write to", async () => {
  const { repo, dataDir, isolation, open } = await project({ "app/main.tf": UNUSED }, { checks });
  const releases = await servePlugin(repo.dir);
  const plugin = `plugin "terraform" {\n  enabled = true\n  version = "1.0.0"\n  source = "${releases.source}"\n}\n`;
  repo.commit("main", { ".tflint.hcl": plugin + ONLY_UNUSED });
  const jobs = [await open("main", { env: releases.env }), await open("main", { env: releases.env })];
  for (const [result] of await Promise.all(jobs.map(lint)))
    expect(placesOf(result)).toEqual(["app/main.tf:2"]);
  expect((await lint(jobs[0]))[0].status).toBe("failed");
  expect(releases.requests.filter((url) => url.includes("/tags/"))).toHaveLength(1);

  const planted = join(dataDir, "tflint-plugins", "planted");
  await jobs[0].folder.run("touch", [planted]);
  expect(existsSync(planted)).toBe(!isolation.active);
});

/** GitHub Enterprise's release API, offering tflint's bundled rules as a plugin. */
async function servePlugin(dir) {
  const [key, cert] = [join(dir, "key.pem"), join(dir, "cert.pem")];
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=releases -addext";
  execFileSync(
    "openssl",
    [...request.split(" "), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert],
    {
      stdio: "ignore",
    },
  );
  const name = `tflint-ruleset-terraform_${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}.zip`;
  const zip = zipSync({
    "tflint-ruleset-terraform": Buffer.from("#!/bin/sh\nexec tflint --act-as-bundled-plugin\n"),
  });
  const answers = {
    "v1.0.0": JSON.stringify({
      assets: [
        { id: 1, name },
        { id: 2, name: "checksums.txt" },
      ],
    }),
    1: zip,
    2: `${sha256(zip)}  ${name}\n`,
  };
  const requests = [];
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url }, response) => {
    requests.push(url);
    const answer = answers[url.split("/").at(-1)];
    response.writeHead(answer ? 200 : 404).end(answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const source = `127.0.0.1:${server.address().port}/acme/tflint-ruleset-terraform`;
  return { source, requests, env: { SSL_CERT_FILE: cert } };
}
