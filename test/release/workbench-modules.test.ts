import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { zipSync } from "fflate";
import { expect, onTestFinished, test } from "vitest";
import { privateModule, repository } from "../workbench/fixtures.ts";
import { worker } from "../workbench/worker.ts";

const says = (text: string) => `output "text" { value = "${text}" }`;
const calls = (source: string, name = "lib") =>
  `module "${name}" { source = "${source}" }\noutput "${name}" { value = module.${name}.text }\n`;

async function serve(answer: RequestListener) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.each([
  ["a branch that is named like a release", "heads", "v1.4"],
  ["a branch that is named like a commit", "heads", "abcdef1"],
  ["a tag", "tags", "v2.0.0"],
])("%s is fetched again when it has moved, and only then", async (_name, kind, ref) => {
  const { library, server, gitEnv } = await privateModule({ "m/main.tf": says("first") });
  const point = () =>
    kind === "tags" ? library.git("tag", "-fam", ref, ref, "main") : library.git("branch", "-f", ref, "main");
  point();
  const source = `git::${server.url}//m?ref=${ref}`;
  const remote = repository({ "app/main.tf": calls(source) + calls(source, "twin") });
  remote.commit("other", {});
  const bench = await worker(remote);
  const folder = await bench.open({ gitEnv });
  await folder.init();
  expect(folder.pinnedModules).toEqual(kind === "tags" ? ["module.lib", "module.twin"] : []);
  await folder.release();
  expect((await bench.plan({ gitEnv })).ran).toEqual(["ls-remote", "plan"]);

  library.commit("main", { "m/main.tf": says("second") });
  point();
  for (const branch of ["main", "other"])
    expect((await bench.plan({ gitEnv, branch })).text).toMatch(/lib += "second"\s+\+ twin = "second"/);
});

test("a commit is never asked about, but the branch that its module calls is", async () => {
  const { library, server, gitEnv } = await privateModule({ "inner/main.tf": says("first") });
  const outer = `module "in" { source = "git::${server.url}//inner?ref=main" }\n${says("${module.in.text}")}`;
  const commit = library.commit("main", { "outer/main.tf": outer });
  const bench = await worker(
    repository({
      "app/main.tf": calls(`git::${server.url}//outer?ref=${commit}`),
      "fixed/main.tf": calls(`git::${server.url}//inner?ref=${commit}`),
    }),
  );
  await bench.plan({ gitEnv });
  await bench.plan({ gitEnv, dir: "fixed" });
  library.commit("main", { "inner/main.tf": says("second") });
  expect((await bench.plan({ gitEnv })).text).toContain('"second"');
  expect((await bench.plan({ dir: "fixed" })).ran).toEqual(["plan"]);
});

test("an older plan's apply does not leave its modules to the next plan", async () => {
  const { library, server, gitEnv } = await privateModule({ "main.tf": says("first") });
  const bench = await worker(repository({ "app/main.tf": calls(`git::${server.url}?ref=main`) }));
  const { bundle } = await bench.plan({ gitEnv });
  library.commit("main", { "main.tf": says("second") });
  await bench.plan({ gitEnv });
  await bench.apply(bundle);
  expect((await bench.plan({ gitEnv })).text).toContain('"first" -> "second"');
});

test("an archive is fetched again, whatever its name says", async () => {
  let text = "first";
  const origin = await serve((_request, response) =>
    response.end(zipSync({ "main.tf": Buffer.from(says(text)) })),
  );
  const source = `${origin}/lib-1.2.3.zip`;
  const bench = await worker(repository({ "app/main.tf": calls(source) }));
  await bench.plan();
  text = "second";
  expect((await bench.plan()).text).toContain('"second"');
});

test("a registry module is fetched again unless its caller asks for one version", async () => {
  const versions = ["1.0.0"];
  const uses = (name: string, version: string) =>
    `module "in" {\n source = "registry.test/acme/${name}/any"\n version = "${version}"\n}\n${says("${module.in.text}")}`;
  const origin = await serve(({ url = "" }, response) => {
    const [, name, version] = /^\/(?:acme\/)?(\w+)\/(?:any\/)?([\d.]*\d)?/.exec(url)!;
    const main = { leaf: says(version!), exact: uses("leaf", "1.0.0"), ranged: uses("leaf", "~> 1.0") }[
      name!
    ]!;
    if (url.endsWith("/versions"))
      response.end(JSON.stringify({ modules: [{ versions: versions.map((version) => ({ version })) }] }));
    else if (url.endsWith("/download"))
      response.writeHead(204, { "X-Terraform-Get": `/${name}/${version}.zip` }).end();
    else response.end(zipSync({ "main.tf": Buffer.from(main) }));
  });
  const remote = repository({
    "exact/main.tf": uses("exact", "1.0.0"),
    "ranged/main.tf": uses("ranged", "1.0.0"),
  });
  const TF_CLI_CONFIG_FILE = join(remote.dir, "registry.tfrc");
  writeFileSync(
    TF_CLI_CONFIG_FILE,
    `host "registry.test" {\n services = { "modules.v1" = "${origin}/" }\n}\n`,
  );
  const bench = await worker(remote, { env: { TF_CLI_CONFIG_FILE } });
  for (const dir of ["exact", "ranged"]) expect((await bench.plan({ dir })).text).toContain('"1.0.0"');
  versions.push("1.1.0");
  expect((await bench.plan({ dir: "exact" })).ran).toEqual(["plan"]);
  expect((await bench.plan({ dir: "ranged" })).text).toContain('"1.1.0"');
});

test("a Terragrunt source is fetched again when its tag has moved", async () => {
  const { library, server, gitEnv } = await privateModule({ "m/main.tf": says("first") });
  const unit = `terraform { source = "git::${server.url}//m?ref=v1.0.0" }`;
  const bench = await worker(repository({ "app/terragrunt.hcl": unit }));
  await bench.plan({ gitEnv });
  expect((await bench.plan({ gitEnv })).ran).toEqual(["ls-remote", "plan"]);
  library.git("tag", "-f", "v1.0.0", library.commit("main", { "m/main.tf": says("second") }));
  expect((await bench.plan({ gitEnv })).text).toContain('"second"');
});

test("an empty ref is the remote's default branch", async () => {
  const { library, server, gitEnv } = await privateModule({ "main.tf": says("first") });
  const bench = await worker(repository({ "app/main.tf": calls(`git::${server.url}?ref=`) }));
  await bench.plan({ gitEnv });
  library.commit("main", { "main.tf": says("second") });
  expect((await bench.plan({ gitEnv })).text).toContain('"second"');
});

test("an apply has no file that a Terragrunt source gained after the plan", async () => {
  const lists = `resource "terraform_data" "a" { input = join(",", fileset(path.module, "*.txt")) }`;
  const { library, server, gitEnv } = await privateModule({ "m/main.tf": lists, "m/one.txt": "" });
  const unit = `terraform { source = "git::${server.url}//m?ref=main" }`;
  const bench = await worker(repository({ "app/terragrunt.hcl": unit }));
  const { bundle } = await bench.plan({ gitEnv });
  library.commit("main", { "m/two.txt": "" });
  await bench.plan({ gitEnv });
  expect((await bench.apply(bundle, { gitEnv })).errors).toBe("");
});

test("a token that may write reaches no hook of an upstream unit", async () => {
  const { server, gitEnv } = await privateModule({ "main.tf": says("first") });
  const remote = repository({
    "app/main.tf": calls(`git::${server.url}?ref=v1.0.0`),
    "up/main.tf": "",
    "up/terragrunt.hcl": `terraform {
      before_hook "note" {
        commands = ["init"]
        execute  = ["sh", "-c", "env > \${get_terragrunt_dir()}/seen"]
      }
    }`,
  });
  const bench = await worker(remote, { repo: { rules: [{ match: "app", depends_on: "up" }] } });
  const folder = await bench.open({ gitEnv, gitEnvMayWrite: true });
  await folder.init();
  const { stdout } = await folder.run("cat", ["../up/seen"]);
  await folder.release();
  expect(stdout).toContain("TF_WORKSPACE");
  expect(stdout).not.toContain("Authorization");
});
