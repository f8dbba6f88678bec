// What becomes of a commit that tfchat writes, with an upgrade as the example.
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { pullWebhook } from "../support/github-payloads.ts";
import { startOnGitHub } from "../support/github-team.ts";
import { Gate } from "../support/gate.ts";
import { providerConfig } from "../support/providers.ts";
import { watchSweeps } from "../support/sweeps.ts";
import { DEV_A, DEV_B, labelsOf, resource, Team, textOf } from "../support/team.ts";
import { RedisServer } from "../support/redis-server.ts";

const CODE = 'resource "null_resource" "a" {}\n';
const dir = mkdtempSync(join(tmpdir(), "tfchat-edits-"));
const env = { TF_CLI_CONFIG_FILE: providerConfig(dir, []) };
let world, team, gate;

const waitAt = ({ url }) => `require('node:http').get('${url}', (response) => response.resume())`;
const waitingStep = (at) => ({ before_init: [{ name: "wait", run: ["node", "-e", waitAt(at)] }] });

function hook({ repository }, name, script) {
  mkdirSync(join(repository.url, "hooks"), { recursive: true });
  writeFileSync(join(repository.url, "hooks", name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { [Symbol.dispose]: () => rmSync(join(repository.url, "hooks", name)) };
}

beforeAll(async () => {
  gate = await Gate.start();
  world = await startOnGitHub({
    env,
    files: (t) => ({ ...t.root("app", CODE), ...t.root("slow", CODE), ...t.root("barred", CODE) }),
    repo: {
      autoplan: true,
      allow_forks: true,
      push_fixes: true,
      rules: [
        { match: "slow", steps: waitingStep(gate) },
        { match: "barred", push_fixes: false },
      ],
    },
  });
  ({ team } = world);
});
afterAll(async () => {
  gate.close();
  await team.stop();
  rmSync(dir, { recursive: true });
});

const edit = (branch, root) => team.repository.commit(branch, { [`${root}/more.tf`]: resource("more") });

test("the webhook of the push starts no second plan, and Re-plan writes nothing again", async () => {
  using runs = await watchSweeps(team);
  edit("one", "app");
  const pull = world.hosted.openPull("one");
  const card = await team.request(DEV_A, "upgrade infra@one");
  await team.shows(card, /^📋 Awaiting approval/);
  const head = team.repository.head("one");
  await world.send(pullWebhook(world.hosted, pull, "synchronize"));
  edit("later", "app");
  await team.cardAfter(() => world.send(pullWebhook(world.hosted, world.hosted.openPull("later"), "opened")));
  const automatic = (await runs.all("plan")).filter(({ trigger }) => trigger === "pull request");
  expect(automatic.map(({ request }) => request.pull)).toEqual([pull.number + 1]);
  expect(world.hosted.statuses.some(({ sha }) => sha === head)).toBe(true);

  await team.press(DEV_A, card, "Reject");
  const again = await team.cardAfter(() => team.press(DEV_A, card, "Re-plan"));
  await team.shows(again, /^📋 Awaiting approval/);
  expect(team.repository.head("one")).toBe(head);
});

test("a preview tells GitHub nothing, and leaves the branch's real plan open", async () => {
  const head = edit("two", "barred");
  world.hosted.openPull("two");
  const real = await team.plan(DEV_A, "infra@two");
  const preview = await team.request(DEV_A, "upgrade infra@two");
  await team.shows(preview, /^👀 Preview/);
  expect(labelsOf(preview)).toEqual([]);
  await team.said(preview, "null_resource");
  await team.apply(real);
  const short = /head (\w{7})/.exec(textOf(preview))[1];
  expect(head).not.toContain(short);
  expect(world.hosted.statuses.filter(({ sha }) => sha.startsWith(short))).toEqual([]);
});

test("a fork, and a push that the remote rejects, end in a preview", async () => {
  const head = edit("three", "app");
  const { number } = world.hosted.openPull("three", { fork: true });
  await team.said(await team.request(DEV_A, `upgrade infra#${number}`), "the branch is in a fork");
  using _ = hook(team, "pre-receive", "echo protected branch >&2; exit 1");
  const card = await team.request(DEV_A, "upgrade infra@three");
  await team.said(card, /Nothing was pushed: [^]*protected branch/);
  await team.shows(card, /^👀 Preview/);
  expect(team.repository.head("three")).toBe(head);
});

test("nothing is pushed after a cancel, or to a branch that has moved", async () => {
  edit("four", "slow");
  const cancelled = await team.request(DEV_A, "upgrade infra@four");
  await gate.reached();
  await team.press(DEV_A, cancelled, "Cancel");
  await gate.deserted();
  await team.shows(cancelled, /^🚫 Cancelled/);

  const card = await team.request(DEV_A, "upgrade infra@four");
  await gate.reached(2);
  const moved = team.repository.commit("four", { "NOTES.md": "" });
  gate.open();
  await team.shows(card, /^❌ Could not upgrade[^]*has moved since the request/);
  expect(team.repository.head("four")).toBe(moved);
  const pushes = (await team.audit()).filter(({ event, branch }) => branch === "four" && /push/.test(event));
  expect(pushes.map(({ event }) => event)).toEqual(["push started", "push failed"]);
  await team.shows(await team.cardAfter(() => team.press(DEV_A, card, "Re-plan")), /^📋 Awaiting approval/);
  expect(team.repository.git("rev-parse", "four^")).toBe(moved);
});

test("whoever asked for a push with an unknown outcome has asked for the branch's plan", async () => {
  edit("lost", "app");
  const { url } = team.repository;
  mkdirSync(join(url, "hooks"), { recursive: true });
  // The commit lands, and then the remote is gone.
  const script = `#!/bin/sh\n[ "$1" = committed ] || exit 0\nrm "$0"; mv "${url}" "${url}.away"; kill $PPID\n`;
  writeFileSync(join(url, "hooks/reference-transaction"), script, { mode: 0o755 });
  await team.shows(await team.request(DEV_A, "upgrade infra@lost"), /reached lost is not known/);
  renameSync(`${url}.away`, url);
  expect(textOf(await team.plan(DEV_B, "infra@lost"))).toContain(DEV_A);
});

test("another worker finishes for one that was killed in its push, and plans a preview that it did not write", async () => {
  const redis = await RedisServer.start();
  const held = await Gate.start();
  await using cluster = await Team.create({
    env: { ...env, ...redis.env },
    files: (t) => t.root("app", CODE),
    config: { lease_seconds: 4, sweep_seconds: 1 },
    repo: { push_fixes: true, steps: waitingStep(held) },
  });
  cluster.atEnd(() => redis.stop());
  cluster.atEnd(() => held.close());
  const pushing = await cluster.gate();
  await cluster.startBot({ name: "slack", role: "slack" });
  const first = await cluster.startBot({ name: "first", role: "worker" });
  const parent = cluster.repository.commit("five", { "NOTES.md": "" });
  held.open();
  using _ = hook(cluster, "post-receive", `"${process.execPath}" -e "${waitAt(pushing)}"`);
  const card = await cluster.request(DEV_A, "upgrade infra@five app");
  await pushing.reached();
  await first.stop("SIGKILL");
  pushing.open();
  const second = await cluster.startBot({ name: "second", role: "worker" });
  await cluster.shows(card, /^📋 Awaiting approval/);
  expect(cluster.repository.git("rev-parse", "five^")).toBe(parent);
  expect(pushing.arrivals).toBe(1);
  expect((await cluster.audit()).filter(({ event }) => event === "pushed")).toHaveLength(1);

  const preview = await cluster.request(DEV_A, "upgrade infra app");
  const written = held.arrivals + 1;
  held.once("arrival", () => held.shut());
  await held.reached(written + 1);
  await second.stop("SIGKILL");
  held.open();
  await cluster.startBot({ name: "third", role: "worker" });
  await cluster.shows(preview, /^👀 Preview/);
}, 300_000);
