import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { loadConfig } from "../../src/config/load.ts";
import { SampleRepository } from "../../src/demo/sample-repository.ts";
import { STORIES } from "../../src/demo/stories.ts";

async function createSample() {
  const folder = await mkdtemp(join(tmpdir(), "tfchat-sample-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return SampleRepository.create(folder, "terraform");
}

test("each story's branch, once merged, makes the change that the story tells", async () => {
  const sample = await createSample();
  const terraform = (dir, ...args) => execa("terraform", args, { cwd: join(sample.dir, dir) });
  const apply = async (dir) => {
    const { stdout } = await terraform(dir, "apply", "-auto-approve", "-json");
    const planned = stdout.split("\n").flatMap((line) => JSON.parse(line).change ?? []);
    return planned.map(({ action, resource }) => `${action} ${resource.addr}`).toSorted();
  };
  for (const dir of ["aws/dev", "aws/prod", "aws/dns", "aws/jobs"]) {
    await terraform(dir, "init");
    await apply(dir);
  }
  const logs = ["update module.api.terraform_data.logs"];
  const expected = {
    plain: { "aws/dev": ["create terraform_data.assets_bucket"] },
    stale: { "aws/dev": ["create terraform_data.email_queue"] },
    countShift: {
      "aws/prod": [
        "delete terraform_data.database[3]",
        "replace terraform_data.database[1]",
        "replace terraform_data.database[2]",
      ],
    },
    risk: {
      "aws/jobs": [
        "update terraform_data.deploy_policy",
        ...Array.from({ length: 40 }, (_, at) => `update terraform_data.log_group["worker-${at + 1}"]`),
      ].toSorted(),
    },
    module: { "aws/dev": logs, "aws/prod": logs },
    drift: { "aws/dns": ["update terraform_data.www"] },
  };
  for (const [name, { branch }] of Object.entries(STORIES)) {
    expect(await sample.unmergedBranches()).toContain(branch);
    await sample.merge(branch);
    for (const [dir, changes] of Object.entries(expected[name])) expect(await apply(dir)).toEqual(changes);
  }
  expect(await sample.unmergedBranches()).toEqual([]);
  expect((await terraform(".", "fmt", "-check", "-recursive")).stdout).toBe("");
});

test("its tfchat.yml loads", async () => {
  const sample = await createSample();
  const { repos } = await loadConfig(sample.configPath);
  expect(repos.infra).toMatchObject({ url: sample.dir, approvers: ["U0ALICE", "U0BOB"] });
});
