import { expect, test } from "vitest";
import { askImport } from "../support/imports.ts";
import { DEV_A, labelsOf, Team, textOf } from "../support/team.ts";

const ID = '-a "b" ${c} %{d} \\e';

test("an import is previewed on the default branch, and on a branch it is pushed, planned and applied", async () => {
  await using team = await Team.start({ files: (team) => team.root("app"), repo: { push_fixes: true } });
  const main = team.repository.head();

  const preview = await askImport(team, `infra app terraform_data.old '${ID}'`);
  expect(textOf(preview)).toMatch(/Preview[^]*1 to import/);
  expect(labelsOf(preview)).not.toContain("Approve");
  const patch = await team.waitFor(() =>
    team.slack.files(preview).find(({ name }) => name === "import.patch"),
  );
  expect(patch.content).toContain('+resource "terraform_data" "old" {');
  expect(team.repository.head()).toBe(main);

  team.repository.commit("adopt", { "app/imports.tf": "# Kept.\r\n" });
  const card = await askImport(team, `infra@adopt app terraform_data.old '${ID}' --reason made by hand`);
  expect(textOf(card)).toMatch(/made by hand/);
  expect(textOf(card)).not.toContain("Not formatted");
  expect(team.repository.read("adopt", "app/imports.tf")).toMatch(/^# Kept\.\r\n\r\nimport \{\r\n/);
  const pushed = team.repository.head("adopt");
  const again = `infra@adopt app terraform_data.old '${ID}'`;
  expect(textOf(await askImport(team, again))).toContain("app/imports.tf:3 has that import already");

  await team.apply(card);
  expect(team.inState("app")).toEqual(["terraform_data.old"]);
  expect(team.backend.state("app").resources[0].instances[0].attributes.id).toBe(ID);
  expect(textOf(await team.plan(DEV_A, "infra@adopt app"))).toContain("No changes");
  expect(team.repository.head("adopt")).toBe(pushed);
});
