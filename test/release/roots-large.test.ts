import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { closeServer, listenOnLoopback } from "../../src/demo/loopback.ts";
import { cardOf, linesOf } from "../support/many-roots.ts";
import { CHANNEL, DEV_A, DEV_B, resource, SRE_A, SRE_GROUP, Team, textOf } from "../support/team.ts";

const DOZEN = Array.from({ length: 12 }, (_, index) => `big/r${index + 10}`);

/** Holds each plan that reads its state until the test lets it go. */
async function slowState() {
  const { server, origin } = await listenOnLoopback();
  const waiting = new Map<string, ServerResponse>();
  const released = new Set<string>();
  const state = JSON.stringify({ version: 4, serial: 1, lineage: "slow", outputs: {}, resources: [] });
  server.on("request", ({ url = "" }, response) => {
    if (released.has(url.slice(1))) response.end(state);
    else waiting.set(url.slice(1), response);
  });
  team.atEnd(() => closeServer(server));
  return {
    waiting,
    hcl: (dir: string) =>
      `data "terraform_remote_state" "slow" {\n  backend = "http"\n  config  = { address = "${origin}/${dir}" }\n}\n`,
    async holds(count: number) {
      while (waiting.size < count) await once(server, "request");
    },
    release(dirs: string[]) {
      for (const dir of dirs) {
        released.add(dir);
        waiting.get(dir)?.end(state);
        waiting.delete(dir);
      }
    },
  };
}

let team: Team;
beforeAll(async () => {
  team = await Team.create();
  const repo = { url: team.repository.url, channels: [CHANNEL], approvers: [SRE_GROUP] };
  const repos = { infra: { ...repo, parallel_roots: 3 }, serial: { ...repo, parallel_roots: 1 } };
  team.configure({ config: { repos, concurrency: { plans: 2, applies: 4 } } });
  await team.startBot();
});
afterAll(() => team.stop());

function push(branch: string, dirs: string[], main: (dir: string) => string) {
  team.repository.commit(branch, Object.assign({}, ...dirs.map((dir) => team.root(dir, main(dir)))));
}

test("a large run starves neither a single plan nor its apply, and keeps its thread short", async () => {
  const [slow, gate] = [await slowState(), await team.gate()];
  push("large", DOZEN, (dir) => `${slow.hcl(dir)}\n${gate.resource("part", 'input = "part"')}`);
  push("small", ["small/one"], () => resource("one"));

  const large = await team.request(DEV_A, "plan infra@large");
  await slow.holds(2);
  const small = await team.request(DEV_B, "plan infra@small");
  await team.shows(small, "Waiting for a worker");
  slow.release([...slow.waiting.keys()].slice(0, 1));
  await team.shows(small, "Awaiting approval");

  slow.release(DOZEN);
  await team.shows(large, "12 awaiting approval");
  expect(Object.keys(linesOf(large))).toEqual(DOZEN);
  await team.said(large, "12 plans are ready");
  expect(team.slack.thread(large)).toHaveLength(2);
  const [file] = team.slack.files(large);
  for (const dir of DOZEN) expect(file.content).toContain(`==== ${dir} (new root) ====`);
  expect(file.content.match(/terraform_data\.part will be created/g)).toHaveLength(12);

  await team.press(SRE_A, large, "Open a root");
  await team.waitFor(() => team.slack.modal(SRE_A));
  await team.slack.submit(SRE_A, { Root: await team.slack.suggest(SRE_A, "Root", "r21") });
  await team.said(large, /The diff for big\/r21[^]*will be created/);
  await team.press(SRE_A, await cardOf(team, large, "big/r21"), "Approve");
  await gate.reached(1);
  await team.shows(large, "11 awaiting approval, 1 applying");

  await team.press(SRE_A, large, "Approve all");
  await gate.reached(3);
  await team.apply(small);
  expect(team.inState("small/one")).toEqual(["terraform_data.one"]);
  expect(gate.arrivals).toBe(3);
  await team.shows(large, "9 approved");

  const before = team.slack.thread(large).length;
  gate.open();
  await team.said(large, "The run has ended: 12 applied");
  for (const dir of DOZEN) expect(team.inState(dir)).toEqual(["terraform_data.part"]);
  // The opened root's result, one text for the other eleven, and the word to the requester.
  expect(team.slack.thread(large).slice(before).map(textOf)).toHaveLength(3);
  expect(team.slack.api.rejections).toEqual([]);
}, 300_000);

test("parallel_roots limits a run's plans, although the worker has room for more", async () => {
  const slow = await slowState();
  push("pair", ["pair/a", "pair/b"], slow.hcl);
  const pair = await team.request(DEV_A, "plan serial@pair");
  await slow.holds(1);
  expect(textOf(await team.plan(DEV_B, "infra aws/dev"))).toMatch(/^✅ No changes/);
  await team.shows(pair, "1 planning, 1 queued");
  expect(slow.waiting.size).toBe(1);
  slow.release(["pair/a", "pair/b"]);
  await team.shows(pair, "2 unchanged");
});
