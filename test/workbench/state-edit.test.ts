import { expect, test } from "vitest";
import { keepCopy } from "../../src/jobs/apply/state-edit.ts";
import { bindingOf, selectObjects } from "../../src/terraform/state/state-edit.ts";
import { httpBackend, repository } from "./fixtures.ts";
import { worker } from "./worker.ts";

test("no edit is made ready unless its copy can be read back", async () => {
  const backend = await httpBackend();
  const main = 'resource "terraform_data" "a" {}\n';
  const bench = await worker(repository({ "app/main.tf": main, "app/backend.tf": backend.block("app") }));
  await bench.planAndApply();
  const planning = await bench.open();
  const state = await planning.state.pull();
  const objects = selectObjects(state, { action: "rm", addresses: ["terraform_data.a"] });
  await planning.saveEdit({ action: "rm", objects, state: bindingOf(state) });
  const bundle = await planning.saved.bundle();
  await planning.release();

  const forgetful = { store: { vault: { putText() {}, getText() {} } }, log: { error() {} } };
  const folder = await bench.open({ phase: "apply", bundle });
  await expect(
    folder.readyApply("id", (text) => keepCopy(forgetful, { id: "run" }, text)),
  ).rejects.toMatchObject({
    why: [expect.stringContaining("no state is edited without one")],
  });
  await folder.release();
  expect(await bench.workbench.pendingApplies()).toEqual([]);
  expect(backend.addresses("app")).toEqual(["terraform_data.a"]);
});
