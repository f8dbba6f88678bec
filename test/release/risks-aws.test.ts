// With TFCHAT_RECORD=1, this also writes the recording that npm test reads.
import { writeFile } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { parsePlan } from "../../src/review/plan-json.ts";
import { filesOf } from "../review/risks/aws-cases.ts";
import { expectedByCase, messagesByCase, RECORDING, risksOf } from "../review/risks/judge.ts";
import { workspace } from "../review/workspace.ts";
import { startMoto } from "../support/moto.ts";

/** One resource or module to a line, without what the review does not read or takes as absent. */
function recordingOf({ resource_changes, configuration, prior_state }) {
  const isData = ({ mode }) => mode === "data";
  const child_modules = prior_state.values.root_module.child_modules
    .map(({ resources }) => ({ resources: resources.filter(isData) }))
    .filter(({ resources }) => resources.length > 0);
  const plan = {
    format_version: "1.2",
    resource_changes,
    configuration,
    prior_state: { values: { root_module: { child_modules } } },
  };
  return JSON.stringify(plan, function (key, value) {
    const isEmpty =
      value === null || value === "" || JSON.stringify(value) === "[]" || JSON.stringify(value) === "{}";
    return isEmpty && !Array.isArray(this) ? undefined : value;
  }).replaceAll(/\{"address":"module\.|"[\w-]+":\{"source":/g, "\n$&");
}

test(
  "the real AWS provider's plans give each risk, and none for its harmless twin",
  { timeout: 900_000 },
  async () => {
    const moto = await startMoto({ MOTO_IAM_LOAD_MANAGED_POLICIES: "true" });
    onTestFinished(() => moto.stop());
    const root = await workspace(
      "terraform",
      { "provider.tf": moto.provider, ...filesOf("before") },
      moto.env,
    );
    await root.run(["apply", "-input=false", "-auto-approve", "-parallelism=40"]);
    const text = await root.planJson(filesOf("after"));
    if (process.env.TFCHAT_RECORD) await writeFile(RECORDING, `${recordingOf(JSON.parse(text))}\n`);

    const plan = parsePlan(text);
    expect(messagesByCase(await risksOf(plan, filesOf("after")))).toEqual(expectedByCase({ hasCode: true }));
    expect(messagesByCase(await risksOf(plan))).toEqual(expectedByCase({ hasCode: false }));
  },
);
