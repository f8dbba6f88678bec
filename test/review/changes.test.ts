import { describe, expect, test } from "vitest";
import { parsePlan } from "../../src/review/plan-json.ts";
import { reviewPlan } from "../../src/review/review.ts";
import { entry, reviewOf } from "./plans.ts";
import { applied, workspace } from "./workspace.ts";

describe.each(["terraform", "tofu"])("%s", (engine) => {
  test("every action is listed and counted", async () => {
    const root = await applied(engine, {
      "main.tf": `
        resource "terraform_data" "same" {}
        resource "terraform_data" "edited" { input = 1 }
        resource "terraform_data" "replaced" { triggers_replace = 1 }
        resource "terraform_data" "gone" { input = "gone" }
        resource "terraform_data" "released" {}
        resource "terraform_data" "old" {}
        output "same" { value = 1 }
        output "edited" { value = 1 }
        output "gone" { value = 1 }`,
    });
    const review = await root.review({
      "main.tf": `
        resource "terraform_data" "same" {}
        resource "terraform_data" "edited" { input = 2 }
        resource "terraform_data" "replaced" { triggers_replace = 2 }
        resource "terraform_data" "added" { input = "added" }
        resource "terraform_data" "new" {}
        resource "terraform_data" "adopted" {}
        moved {
          from = terraform_data.old
          to   = terraform_data.new
        }
        import {
          id = "elsewhere"
          to = terraform_data.adopted
        }
        removed {
          from = terraform_data.released
          lifecycle { destroy = false }
        }
        output "same" { value = 1 }
        output "edited" { value = 2 }`,
    });

    expect(review.counts).toEqual({ add: 2, change: 1, destroy: 2, move: 1, import: 1, forget: 1 });
    expect(review.changes).toEqual([
      { address: "terraform_data.added", action: "create" },
      { address: "terraform_data.adopted", action: "import" },
      { address: "terraform_data.edited", action: "update" },
      { address: "terraform_data.gone", action: "destroy" },
      { address: "terraform_data.new", action: "move", from: "terraform_data.old" },
      { address: "terraform_data.released", action: "forget" },
      { address: "terraform_data.replaced", action: "replace" },
    ]);
    expect(review.outputs).toEqual([
      { name: "edited", action: "update" },
      { name: "gone", action: "destroy" },
    ]);
    expect(review).toMatchObject({ findings: [], warnings: [], drift: [] });
    expect(Object.keys(review.digests)).toEqual(review.unapplied);
  });

  test("the fingerprint follows sensitive values and nothing incidental", async () => {
    const root = await workspace(engine, {
      "main.tf": `
        variable "token" { sensitive = true }
        variable "unused" {
          sensitive = true
          default   = { nested = ["default-secret"] }
        }
        resource "terraform_data" "a" { input = { token = var.token, open = "plain-text" } }
        resource "terraform_data" "b" {}`,
    });
    const first = await root.review({}, ["-var=token=first-secret"]);
    const other = await root.review({}, ["-var=token=other-secret"]);
    const again = JSON.parse(await root.planJson({ "note.tf": "# a comment" }, ["-var=token=first-secret"]));
    again.resource_changes.reverse().push(entry("terraform_data.untouched", ["no-op"]));

    expect(reviewPlan(parsePlan(JSON.stringify(again))).fingerprint).toBe(first.fingerprint);
    expect(other.fingerprint).not.toBe(first.fingerprint);
    expect(Object.keys(first.digests).filter((key) => first.digests[key] !== other.digests[key])).toEqual([
      "terraform_data.a",
    ]);
    expect(first.secrets.toSorted()).toEqual(["default-secret", "first-secret"]);
  });
});

test("forgetting and creating again destroys nothing", () => {
  const review = reviewOf([entry("aws_s3_bucket.a", ["forget", "create"])]);
  expect(review.counts).toMatchObject({ add: 1, destroy: 0, forget: 1 });
  expect(review.findings).toEqual([]);
});

test("failed plans and invoked actions are not passed over", () => {
  const invoking = reviewOf(
    [],
    {},
    { action_invocations: [{ address: "action.aws_lambda_invoke.migrate" }] },
  );
  expect(invoking.warnings).toEqual(["Applying also invokes action.aws_lambda_invoke.migrate."]);
  expect(invoking.fingerprint).not.toBe(reviewOf([]).fingerprint);
  expect(reviewOf([], {}, { errored: true, complete: false }).warnings).toEqual([
    expect.stringContaining("Planning failed"),
  ]);
});

describe("drift", () => {
  const update = (address, before, after, after_unknown = {}) =>
    entry(address, ["update"], { before, after, after_unknown });
  const driftOf = (drift, changes) => reviewOf(changes, {}, { resource_drift: drift });
  const coded = { tags: { Team: "a" }, size: 1 };
  const byHand = (team) => ({ ...coded, tags: { Team: team } });
  const edit = (team, wanted = coded) =>
    driftOf([update("aws_vpc.a", coded, byHand(team))], [update("aws_vpc.a", byHand(team), wanted)]);

  test("is what the plan puts back, with a digest that follows the value", () => {
    expect(edit("b")).toMatchObject({
      drift: [{ address: "aws_vpc.a", action: "update", attributes: ["tags"] }],
      unapplied: [],
    });
    expect(edit("b").drift[0].digest).not.toBe(edit("c").drift[0].digest);
  });

  test("can share a resource with unapplied code", () => {
    expect(edit("b", { ...coded, size: 2 })).toMatchObject({
      drift: [{ attributes: ["tags"] }],
      unapplied: ["aws_vpc.a"],
    });
  });

  test("leaves out ignored attributes and refresh noise", () => {
    expect(edit("b", { size: 1, tags: { Team: "b", New: "x" } })).toMatchObject({
      drift: [],
      unapplied: ["aws_vpc.a"],
    });
    const noise = update("aws_vpc.a", { tags: null }, { tags: {} });
    expect(driftOf([noise], [update("aws_vpc.a", { tags: {} }, coded)]).drift).toEqual([]);
  });

  test("explains the resources that only wait for a deleted one to come back", () => {
    const changes = [
      entry("aws_vpc.a", ["create"]),
      update("aws_subnet.a", { vpc_id: "vpc-1" }, {}, { vpc_id: true }),
    ];
    expect(driftOf([entry("aws_vpc.a", ["delete"])], changes)).toMatchObject({
      drift: [{ action: "delete" }],
      unapplied: [],
    });
    expect(driftOf([], changes).unapplied).toEqual(["aws_vpc.a", "aws_subnet.a"]);
  });
});

test("a destroy counts in a mode that is not known", () => {
  expect(reviewOf([entry("aws_vpc.a", ["delete"], {}, { mode: "future" })]).counts.destroy).toBe(1);
});
