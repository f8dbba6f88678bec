import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { execa } from "execa";
import { zipSync } from "fflate";
import { describe, expect, onTestFinished, test } from "vitest";
import { Refusal } from "../../src/support/errors.ts";
import { sha256 } from "../../src/support/hash.ts";
import { Engines } from "../../src/terraform/engines/engines.ts";
import { parseConstraint } from "../../src/discovery/version-constraint.ts";
import { PATH, put, scratch } from "./support.ts";

const PLATFORM = `${process.platform}_${process.arch === "x64" ? "amd64" : process.arch}`;
const RELEASES = ["1.5.7", "1.9.2", "1.9.10", "1.10.1", "1.11.0-rc1"];
const script = (banner) => `#!/bin/sh\necho '${banner}'\n`;

/** Both makers' layouts on loopback, and a worker that uses them. */
async function worker() {
  const at = scratch();
  const files = new Map();
  const requests = [];
  const publish = (folder, program, version, text) => {
    const [name, zip] = [`${program}_${version}_${PLATFORM}.zip`, zipSync({ [program]: Buffer.from(text) })];
    files.set(`${folder}/${name}`, zip);
    files.set(
      `${folder}/${program}_${version}_SHA256SUMS`,
      `${sha256("")}  ${name}.sig\n${sha256(zip)}  ${name}\n`,
    );
  };
  for (const version of RELEASES) {
    publish(`/terraform/${version}`, "terraform", version, script(`Terraform v${version}`));
    publish(`/tofu/v${version}`, "tofu", version, script(`OpenTofu v${version}`));
  }
  files.set(
    "/terraform/index.json",
    JSON.stringify({ versions: Object.fromEntries(RELEASES.map((v) => [v, {}])) }),
  );
  files.set("/tofu/api.json", JSON.stringify({ versions: RELEASES.map((id) => ({ id })) }));

  const server = createServer((request, response) => {
    requests.push(request);
    const file = files.get(request.url);
    if (typeof file === "function") file(response);
    else response.writeHead(file ? 200 : 404).end(file);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  const engines = (options) =>
    new Engines({
      dir: at("engines"),
      env: { PATH: [at("a"), at("b"), at("c")].join(":") },
      mirrors: { terraform: `http://${host}/`, opentofu: `http://${host}/tofu` },
      ...options,
    });
  const install = (path, banner) => put(at(path), script(banner), 0o755);
  return { at, host, files, requests, publish, engines, install };
}

describe("constraints", () => {
  const VERSIONS = ["0.15.5", "1.9.0", "1.9.8", "1.10.0-rc1", "1.10.0", "1.11.0-beta1", "2.0.0"];

  test.each([
    ["1.9.8", "1.9.8"],
    [" v1.9.8\r\n", "1.9.8"],
    ["= 1.9", "1.9.0"],
    ["~> 1.9", "1.9.0 1.9.8 1.10.0"],
    ["~>1.9.1", "1.9.8"],
    ["~> 0.14", "0.15.5"],
    ["~> 1", "1.9.0 1.9.8 1.10.0 2.0.0"],
    [">= 1.0, < 2, != 1.9.8", "1.9.0 1.10.0"],
    ["> 1.9, <= 1.10", "1.9.8 1.10.0"],
    ["!= 1.9.0", "0.15.5 1.9.8 1.10.0 2.0.0"],
    ["1.10.0-rc1", "1.10.0-rc1"],
    [">= 1.10.0-beta1", "1.10.0-rc1 1.10.0 2.0.0"],
    ["latest", "0.15.5 1.9.0 1.9.8 1.10.0 2.0.0"],
  ])("%j allows %s", (text, allowed) => {
    expect(VERSIONS.filter(parseConstraint(text).allows).join(" ")).toBe(allowed);
  });

  test.each(["^1.9", "1.9.x", ">= 1 < 2", "1.9,", "../1.9.8", "latest:"])("%j is refused", (text) => {
    expect(() => parseConstraint(text)).toThrow(`"${text}" is not a version constraint`);
  });
});

describe("installed engines", () => {
  test("the real ones are recognised", async () => {
    const { engines } = await worker();
    for (const name of ["terraform", "opentofu"]) {
      const engine = await engines({ env: { PATH } }).installed(name, ">= 1.0");
      const { stdout } = await execa(engine.path, ["version", "-json"]);
      expect(engine).toMatchObject({ name, version: JSON.parse(stdout).terraform_version });
    }
  });

  test("every one on PATH is tried, in order, before any download", async () => {
    const { engines, install, requests } = await worker();
    install("a/terraform", "OpenTofu v1.8.0");
    const [older, newer] = [
      install("b/terraform", "Terraform v1.5.7"),
      install("c/terraform", "Terraform v1.9.2"),
    ];
    const pathFor = async (constraint) => (await engines().resolve("terraform", constraint)).path;
    const paths = await Promise.all([undefined, ">= 1.0", "~> 1.8", "latest"].map(pathFor));
    expect(paths).toEqual([older, older, newer, newer]);
    expect(await engines().installed("terraform", "1.10.1")).toBeUndefined();
    expect(requests).toEqual([]);
  });

  test("each is asked its version once, and again after an upgrade", async () => {
    const { at, engines } = await worker();
    const counted = (version) => `${script(`Terraform v${version}`)}echo asked >>"${at("asked")}"`;
    put(at("a/terraform"), counted("1.5.7"), 0o755);
    const shared = engines();
    await Promise.all(
      ["1.5.7", "~> 1.5", undefined].map((constraint) => shared.resolve("terraform", constraint)),
    );
    await shared.resolve("terraform");
    expect(readFileSync(at("asked"), "utf8")).toBe("asked\n");
    put(at("a/terraform"), counted("1.10.1"));
    expect((await shared.resolve("terraform")).version).toBe("1.10.1");
  });
});

describe("downloads", () => {
  const ZIP = `/terraform/1.9.2/terraform_1.9.2_${PLATFORM}.zip`;
  const SUMS = "/terraform/1.9.2/terraform_1.9.2_SHA256SUMS";

  test.each([
    ["terraform", "~> 1.9.0", "Terraform v1.9.10"],
    ["terraform", undefined, "Terraform v1.10.1"],
    ["terraform", "v1.11.0-rc1", "Terraform v1.11.0-rc1"],
    ["opentofu", "< 1.9", "OpenTofu v1.5.7"],
  ])("%s %s fetches %s once", async (name, constraint, banner) => {
    const { engines, requests } = await worker();
    const shared = engines();
    const [engine, ...others] = await Promise.all([1, 2, 3].map(() => shared.resolve(name, constraint)));
    expect((await execa(engine.path)).stdout).toBe(banner);
    expect(others).toEqual([engine, engine]);
    expect(requests.splice(0).filter(({ url }) => url.endsWith(".zip"))).toHaveLength(1);
    expect(await engines().resolve(name, constraint)).toEqual(engine);
    expect(requests).toEqual([]);
  });

  test("two workers can fill one folder at once", async () => {
    const { at, engines } = await worker();
    const both = await Promise.all([engines(), engines()].map((one) => one.resolve("terraform", "1.9.2")));
    for (const { path } of both) expect((await execa(path)).stdout).toBe("Terraform v1.9.2");
    expect(readdirSync(at("engines"))).toEqual(["terraform"]);
  });

  const release =
    (text) =>
    ({ publish }) =>
      publish("/terraform/1.9.2", "terraform", "1.9.2", text);
  /** Changes a field in the archive's directory, and publishes the checksum of the result. */
  const misdescribed =
    (field, value) =>
    ({ files }) => {
      const zip = Buffer.from(files.get(ZIP));
      zip.writeUInt16LE(
        value,
        zip.lastIndexOf("PK\x01\x02") + { method: 10, packedSize: 20, size: 24 }[field],
      );
      files.set(ZIP, zip).set(SUMS, `${sha256(zip)}  ${ZIP.split("/").at(-1)}\n`);
    };
  test.each([
    ["not a zip archive", misdescribed("method", 12)],
    ["not a zip archive", misdescribed("packedSize", 5)],
    ["not a zip archive", misdescribed("size", 5)],
    ["checksum differs", ({ files }) => files.set(ZIP, zipSync({ terraform: Buffer.from("other") }))],
    ["HTTP 404", ({ files }) => files.delete(SUMS)],
    ["lists no terraform_1.9.2", ({ files }) => files.set(SUMS, "<html>")],
    ["HTTP 503", ({ files }) => files.set(ZIP, (response) => response.writeHead(503).end())],
    ["calls itself 1.9.3", release(script("Terraform v1.9.3"))],
    ["does not run", release("#!/bin/sh\nexit 1")],
  ])("a fault (%s) installs nothing, and the next try works", async (cause, damage) => {
    const site = await worker();
    const [engines, intact] = [site.engines(), new Map(site.files)];
    damage(site);
    const refusal = await engines.resolve("terraform", "1.9.2").catch((error) => error);
    expect(refusal).toBeInstanceOf(Refusal);
    expect(refusal.message).toContain(cause);
    expect(existsSync(site.at("engines")) ? readdirSync(site.at("engines")) : []).toEqual([]);
    for (const [url, file] of intact) site.files.set(url, file);
    expect((await engines.resolve("terraform", "1.9.2")).version).toBe("1.9.2");
  });

  test("a mirror that stalls is given up", async () => {
    const { engines, files } = await worker();
    files.set(SUMS, (response) => response.write("half"));
    await expect(engines({ silenceMs: 50 }).resolve("terraform", "1.9.2")).rejects.toThrow("Timeout");
  });

  test("with no matching release, the refusal says what there is", async () => {
    const { engines, install } = await worker();
    install("a/terraform", "Terraform v1.5.7");
    await expect(engines().resolve("terraform", ">= 2")).rejects.toThrow(
      'no Terraform that matches ">= 2" (it has 1.5.7). No release matches it either.',
    );
  });

  test("a mirror's password is sent, and never shown", async () => {
    const { engines, host, requests } = await worker();
    const mirrors = { terraform: `http://me:p%40ssword@${host}` };
    const refusal = await engines({ mirrors })
      .resolve("terraform", "1.0.0")
      .catch((error) => error);
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa("me:p@ssword")}`);
    expect(refusal.message).toContain(`http://${host}/terraform/1.0.0/`);
    expect(refusal.message).not.toContain("ssword");
  });
});
