import { expect, onTestFinished, test } from "vitest";
import { DEV_A, Team, textOf } from "../support/team.ts";

const MODULE = `variable "names" {}

resource "terraform_data" "table" {
  count            = length(var.names) # One for each name
  triggers_replace = "db-\${var.names[count.index]}"
}

output "ids" {
  value = terraform_data.table[*].id
}
`.replaceAll("\n", "\r\n");
const call = (...names) =>
  `module "db" {\n  source = "../modules/db"\n  names  = ${JSON.stringify(names)}\n}\n`;

test("a shift in a shared module is fixed for every caller, and then only the removed item is destroyed", async () => {
  const team = await Team.start({
    files: (t) => ({
      "modules/db/main.tf": MODULE,
      ...t.root("shop", call("legacy", "orders", "users")),
      ...t.root("blog", call("users", "posts")),
    }),
    repo: { push_fixes: true },
  });
  onTestFinished(() => team.stop());
  const { repository } = team;
  for (const dir of ["shop", "blog"]) await team.apply(await team.plan(DEV_A, `infra ${dir}`));
  const planned = repository.commit("drop", { "shop/main.tf": call("orders", "users") });

  const card = await team.plan(DEV_A, "infra@drop");
  expect(textOf(card)).toContain("A second plan is checking the change to for_each.");
  await team.shows(card, "Verified by a second plan, with for_each in modules/db/main.tf and 5 moved blocks");
  expect(textOf(card)).toContain('1 to destroy (module.db.terraform_data.table["legacy"])');
  expect(textOf(card)).not.toContain("First change its count");
  await team.said(card, "The whole fix");
  const [patch] = team.slack.files(card).filter(({ name }) => name === "shop-fix.patch");

  await team.cardAfter(() => team.press(DEV_A, card, "Commit fix"));
  expect(patch!.content).toBe(`${repository.git("diff", planned, "drop")}\n`);
  expect(repository.read("drop", "modules/db/main.tf")).toBe(
    MODULE.replace("count            = length", "for_each         = toset")
      .replace("var.names[count.index]", "each.value")
      .replace("terraform_data.table[*].id", "[for item in var.names : terraform_data.table[item].id]"),
  );
  expect(repository.read("drop", "blog/moved.tf")).toContain(
    'from = module.db.terraform_data.table[0]\n  to   = module.db.terraform_data.table["users"]',
  );
  const fixed = await team.plan(DEV_A, "infra@drop shop");
  expect(textOf(fixed)).toContain("0 to add, 0 to change, 1 to destroy, 3 to move");
  expect(team.slack.api.rejections).toEqual([]);
});
