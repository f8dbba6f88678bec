import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { created, planText } from "../review/plans.ts";
import { applied } from "../review/workspace.ts";
import { resource } from "../support/team.ts";

test("tfchat review reads a file or a pipe, and explains a binary plan", async () => {
  const root = await applied("terraform", { "main.tf": resource("old", "logs") });
  const json = await root.planJson({ "main.tf": resource("new", "logs") });
  await root.write({ "plan.json": json });
  const review = (args, input = "") =>
    execa(process.execPath, [process.env.TFCHAT_BIN, "review", ...args], { input, reject: false });

  await root.write({
    "iam/main.tf":
      'resource "aws_iam_policy" "it" {\npolicy = jsonencode({ Statement = { Action = "s3:*", Resource = aws_s3_bucket.new.arn } })\n}\n',
  });
  const deferred = planText([created("aws_iam_policy.it", {}, { policy: true })]);

  const [file, pipe, binary, withCode, wrongFolder] = await Promise.all([
    review([join(root.dir, "plan.json"), "--json"]),
    review(["-"], json),
    review([join(root.dir, "tfplan")]),
    review(["-", "--json", "--code", join(root.dir, "iam")], deferred),
    review(["-", "--code", join(root.dir, "nowhere")], deferred),
  ]);
  expect(file.exitCode).toBe(0);
  expect(JSON.parse(file.stdout)).toMatchObject({
    counts: { add: 1, change: 0, destroy: 1, move: 0, import: 0, forget: 0 },
    findings: [{ kind: "missing-move" }],
    moves: [{ from: "terraform_data.old", to: "terraform_data.new" }],
  });
  expect(pipe.stdout).toContain("from = terraform_data.old");
  expect(JSON.parse(withCode.stdout).risks).toEqual([
    { kind: "broad-permissions", address: "aws_iam_policy.it", message: "Allows s3:*." },
  ]);
  expect(wrongFolder).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("has no Terraform files"),
  });
  expect(binary).toMatchObject({ exitCode: 1, stdout: "" });
  expect(binary.stderr).toMatch(/^[^\n]*binary plan file.*terraform show -json[^\n]*$/);
});
