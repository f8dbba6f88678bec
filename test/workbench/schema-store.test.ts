import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Client, credentials } from "@grpc/grpc-js";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { Isolation } from "../../src/terraform/sandbox/isolation.ts";
import { checkAnswers, onlyTypes } from "../../src/terraform/schemas/messages.ts";
import { asIs } from "../../src/terraform/schemas/plugin-protocol.ts";
import { SchemaStore } from "../../src/terraform/schemas/schema-store.ts";
import { serveSchemas } from "../../src/terraform/schemas/serve-schemas.ts";
import { installedProviders } from "../support/providers.ts";
import { recordsIn } from "./shown.ts";

function starts(name: string): string {
  const dir = join(installedProviders(), "registry.terraform.io/hashicorp", name);
  const program = readdirSync(dir, { recursive: true }).find((path) => path.includes("terraform-provider-"));
  return `exec "${join(dir, program)}"`;
}

async function setUp({ mode = "auto", timeoutMs = 60_000 } = {}) {
  const base = mkdtempSync(join(tmpdir(), "tfchat-schemas-"));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const dir = join(base, "schemas");
  const searchPath = process.env.PATH;
  const isolation = await Isolation.probe(mode, { env: { PATH: searchPath }, hidden: [dir] });
  const wrap = vi.spyOn(isolation, "wrap");
  const logged: string[] = [];
  const log = pino({}, { write: (line) => logged.push(line) });
  const open = () => new SchemaStore(dir, { isolation, searchPath, timeoutMs }, log);
  /** A package of that name, whose program is a script. */
  const provider = (script: string, path = mkdtempSync(join(base, "package-"))) => {
    mkdirSync(path, { recursive: true });
    writeFileSync(join(path, "terraform-provider-random_v1"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return { address: "registry.terraform.io/hashicorp/random", path };
  };
  return { base, dir, store: open(), open, provider, wrap, logged };
}

test("a package is asked once, and another under the same name has its own record", async () => {
  const { dir, store, open, provider, wrap } = await setUp();
  const real = provider(starts("random"));
  await Promise.all([store.record(real), store.record(real)]);
  await open().record(real);
  await store.record(provider(starts("random")));
  expect(wrap).toHaveBeenCalledTimes(1);

  const other = provider(starts("restapi"));
  await store.record(other);
  expect((await store.find(other)).protocol).toBe(6);
  const found = await store.find(real);
  expect(found.protocol).toBe(5);
  const cut = onlyTypes(found, new Set(["random_pet"])).schema;
  expect([found.schema, cut].map((it) => it.includes("random_shuffle"))).toEqual([true, false]);
  expect(cut.includes("random_pet")).toBe(true);

  provider(starts("null"), real.path);
  expect(await store.find(real)).toBeUndefined();
  await store.record(real);
  expect((await store.find(real)).schema.includes("null_resource")).toBe(true);

  for (const name of readdirSync(dir)) utimesSync(join(dir, name), 1, 1);
  await store.record(real);
  await store.collect(Date.now() - 3600_000);
  expect(recordsIn(dir)).toHaveLength(1);
  expect(await store.find(real)).toBeDefined();
});

test("a damaged record is never served, and is made again", async () => {
  const { dir, store, provider } = await setUp();
  const real = provider(starts("random"));
  await store.record(real);
  const [path] = recordsIn(dir);
  const whole = readFileSync(path);
  const edited = Buffer.from(whole.toString("latin1").replace("random_pet", "random_cat"), "latin1");
  for (const damaged of [edited, whole.subarray(0, 1000), ""]) {
    writeFileSync(path, damaged);
    expect(await store.find(real)).toBeUndefined();
    await store.record(real);
    expect(await store.find(real)).toBeDefined();
  }
});

test.each([
  ["exit 1", "ended before it answered"],
  ["echo rubbish; sleep 100", "names no socket"],
  ['echo "1|4|unix|$TMPDIR/s|grpc|"; sleep 100', "names no socket"],
  ['ln -s nowhere s; echo "1|5|unix|$TMPDIR/s|grpc|"; sleep 100', "is no socket"],
  ["head -c 2000000 /dev/zero; sleep 100", "printed too much"],
])("a provider that does `%s` gets no record, and is not asked again at once", async (script, cause) => {
  const { store, provider, wrap, logged } = await setUp();
  const broken = provider(script);
  await store.record(broken);
  await store.record(broken);
  expect(await store.find(broken)).toBeUndefined();
  expect(logged).toEqual([expect.stringContaining(cause)]);
  expect(wrap).toHaveBeenCalledTimes(1);
  expect(existsSync(dirname(wrap.mock.calls[0][0].cwd))).toBe(false);
});

test("a provider that hangs holds up no show, and is ended", async () => {
  const { base, store, provider, logged } = await setUp({ mode: "none", timeoutMs: 3000 });
  const hanging = provider(`echo $$ >"${base}/pid"; exec sleep 100`);
  const recording = store.record(hanging);
  expect(await store.find(hanging)).toBeUndefined();
  expect(logged).toEqual([]);
  await recording;
  expect(logged).toEqual([expect.stringContaining("did not answer in time")]);
  const status = `/proc/${readFileSync(join(base, "pid"), "utf8").trim()}/status`;
  await vi.waitFor(() =>
    expect(existsSync(status) ? readFileSync(status, "utf8") : "zombie").toContain("zombie"),
  );
});

test.each([
  ["nothing", [], "no schema"],
  ["half a field", [0x0a, 0x05, 0x00], "out of range"],
  ["a diagnostic", [0x0a, 0x00, 0x22, 0x00], "an error or a warning"],
])("an answer with %s is refused", (_name, bytes, cause) => {
  expect(() => checkAnswers({ protocol: 5, schema: Buffer.from(bytes) })).toThrow(cause);
});

test("a stand-in names no process, and reports a call that it does not know", async () => {
  const schemas = new Map([["a", { protocol: 6, schema: Buffer.alloc(0) }]]);
  const { unanswered } = await serveSchemas(schemas, async (reattach) => {
    const { Pid, Addr } = JSON.parse(reattach).a;
    // Linux's limit for pid_max.
    expect(Pid).toBeGreaterThan(2 ** 22);
    const client = new Client(`unix:${Addr.String}`, credentials.createInsecure(), {
      "grpc.enable_http_proxy": 0,
    });
    for (const name of ["GetProviderSchema", "GetResourceIdentitySchemas", "GetSomethingNew"]) {
      const method = `/tfplugin6.Provider/${name}`;
      await new Promise((done) => client.makeUnaryRequest(method, asIs, asIs, Buffer.alloc(0), done));
    }
    client.close();
  });
  expect(unanswered).toEqual(["/tfplugin6.Provider/GetSomethingNew"]);
});
