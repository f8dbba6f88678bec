import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { EngineFailure } from "../../src/terraform/engine-failure.ts";
import { filesBelow, httpBackend, repository } from "./fixtures.ts";
import { WHOLE, worker } from "./worker.ts";

const PET = `
resource "random_pet" "name" {}
resource "random_password" "db" { length = 20 }
output "name" { value = random_pet.name.id }
output "password" {
  value     = random_password.db.result
  sensitive = true
}
`;

test.each(["terraform", "opentofu"])("%s plans, shows, bundles and applies", async (engine) => {
  const backend = await httpBackend();
  const remote = repository({ "app/main.tf": PET, "app/backend.tf": backend.block("app") });
  const bench = await worker(remote, { repo: { engine } });

  const folder = await bench.open();
  expect(folder.engine.name).toBe(engine);
  expect(await folder.init()).toMatchObject({
    state: { label: backend.address("app"), local: false },
    lockFile: "missing",
  });
  const plan = await folder.plan(WHOLE);
  expect(plan).toMatchObject({
    changed: true,
    counts: { add: 2, change: 0, destroy: 0 },
    usesMockOutputs: false,
  });
  expect(plan.text).toMatch(
    /^\w+ used the selected providers[^]*random_pet.name will be created[^]*\(sensitive value\)$/,
  );
  const json = await folder.saved.showJson();
  expect(JSON.parse(readFileSync(json, "utf8")).resource_changes).toHaveLength(2);
  const bundle = await folder.saved.bundle();
  await folder.release();
  expect(existsSync(json)).toBe(false);
  expect(filesBelow(bench.dataDir).filter((path) => path.includes("tfplan"))).toEqual([]);
  expect(backend.requests.map(({ method }) => method)).not.toContain("LOCK");

  const outcome = await bench.apply(bundle);
  const { name, password } = backend.state("app").outputs;
  expect(outcome).toMatchObject({ exit: "succeeded", errors: "", touchedNothing: false });
  expect(outcome.ran).not.toContain("init");
  expect(outcome.outputs).toEqual({ name: name.value });
  expect(outcome.secrets).toContain(password.value);
  expect(outcome.resources).toContainEqual({
    address: "random_pet.name",
    action: "create",
    status: "done",
    seconds: expect.any(Number),
  });

  expect(await bench.plan()).toMatchObject({ changed: false, text: "", ran: ["plan"] });
  expect(await bench.apply(bundle)).toMatchObject({ exit: "failed", stalePlan: true, touchedNothing: true });
});

test("a plan that is killed says so first, whatever it had printed", async () => {
  const folder = await (await worker(repository({ "app/main.tf": "" }))).open();
  const script = "echo Refreshing state...; echo Warning: Unable to open CLI configuration file >&2";
  const killed = await folder.run("sh", ["-c", `${script}; kill -KILL $$`]);
  await folder.release();
  expect(new EngineFailure(killed).message).toMatch(/^The engine was killed. .* out of memory/);
});
