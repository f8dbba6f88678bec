import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { reviewCommand } from "../../src/cli/review.ts";
import { Refusal } from "../../src/support/errors.ts";
import { planText } from "./plans.ts";
import { applied } from "./workspace.ts";

const code = (name) => `
  resource "terraform_data" "${name}" { input = "café" }
  output "token" {
    value     = "token-of-${name}"
    sensitive = true
  }`;

async function printed(dir, content, options = {}) {
  await writeFile(join(dir, "input"), content);
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    await reviewCommand(join(dir, "input"), options);
    return write.mock.calls.map(([text]) => text).join("");
  } finally {
    write.mockRestore();
  }
}

test("prints a review as text or JSON, however the file was saved", async () => {
  const root = await applied("terraform", { "main.tf": code("old") });
  expect(await printed(root.dir, await root.planJson())).toBe("No changes.\n");

  const json = await root.planJson({ "main.tf": code("new") });
  expect(await printed(root.dir, json)).toBe(`Plan: 1 to add, 0 to change, 1 to destroy.

Lost:
  terraform_data.old is destroyed: it is no longer in the code.

[missing-move] The plan destroys 1 object and creates the same again under a new address: terraform_data.old → terraform_data.new. Add this moved block to the root module instead.

moved {
  from = terraform_data.old
  to   = terraform_data.new
}

Resources:
  destroy terraform_data.old
  create  terraform_data.new

Outputs:
  update  token
`);

  const clean = await printed(root.dir, json, { json: true });
  expect(JSON.parse(clean)).toMatchObject({
    counts: { add: 1, change: 0, destroy: 1, move: 0, import: 0, forget: 0 },
    findings: [{ kind: "missing-move", addresses: ["terraform_data.old", "terraform_data.new"] }],
    moves: [{ from: "terraform_data.old", to: "terraform_data.new" }],
  });
  expect(clean).not.toContain("token-of");
  const windows = `\uFEFF${JSON.stringify(JSON.parse(json), null, 2).replaceAll("\n", "\r\n")}\r\n`;
  for (const encoding of ["utf8", "utf16le"] as const) {
    expect(await printed(root.dir, Buffer.from(windows, encoding), { json: true })).toBe(clean);
  }
});

test.each(["terraform", "tofu"])("says what any other file of %s is", async (engine) => {
  const root = await applied(engine, { "main.tf": code("old") });
  const json = await root.planJson({ "main.tf": code("new") });
  const output = async (...args) => (await root.run(args)).stdout;
  const cases = [
    [await readFile(join(root.dir, "tfplan")), /binary plan.*show -json/],
    [await readFile(join(root.dir, "terraform.tfstate")), /state file.*show -json/],
    [await output("show", "-json"), /is state.*show -json/],
    [await output("plan", "-json"), /event stream.*show -json/],
    [await output("show", "tfplan"), /as text/],
    [await output("validate", "-json"), /validate -json/],
    [await output("output", "-json"), /not a plan/],
    ["", /empty/],
    ["null", /not a plan/],
    [json.slice(0, -20), /cut short/],
    [`[command]terraform show -json tfplan\n${json}`, /comes before the JSON/],
    [Buffer.from(json, "utf16le"), /encoding/],
    [Buffer.from(json.replaceAll(".new", ".nüw"), "latin1"), /line 1: this is not UTF-8/],
    [planText([], { format_version: "2.0" }), /format version 2\.0/],
    [planText([{ address: "a.b", type: "a" }]), /damaged at resource_changes\[0\]\.change/],
  ];
  for (const [content, message] of cases) {
    const error = await printed(root.dir, content).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain("token-of");
  }
  await expect(reviewCommand(join(root.dir, "absent"), {})).rejects.toThrow(
    /Cannot read the plan .*no such file/,
  );
});
