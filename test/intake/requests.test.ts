import { describe, expect, test, vi } from "vitest";
import { Claim, ClaimLost } from "../../src/store/inbox.ts";
import { unfinishedRuns } from "../../src/store/run-lists.ts";
import { Transaction } from "../../src/store/transaction.ts";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";
import { textOf } from "../support/team.ts";

const PATIENTLY = { timeout: 20_000 };

describe.each(["socket", "http"] as const)("in %s mode", (mode) => {
  test("what was acknowledged outlives its process, and is done once", async () => {
    await using world = await slackRoles({ mode, repo: { break_glass: ["UDEV"] } });
    const { slack } = world;
    const first = await world.start({ storeMs: 10_000 });
    const [pressed, urgent] = [await world.card("pressed2"), await world.card("urgent22")];
    await slack.click("UDEV", urgent, "Break glass");
    await world.waitFor(() => slack.modal("UDEV"));

    // Each of these reads a user group before it takes effect.
    slack.faults.delayMs = 4000;
    await Promise.all([
      slack.submit("UDEV", { reason: "The site is down" }),
      slack.command("UBOB", CHANNEL, "plan infra a"),
      slack.mention("UBOB", CHANNEL, "plan infra b"),
      slack.click("UANN", pressed, "Approve"),
    ]);
    void first.kill();
    slack.faults.delayMs = 0;
    expect(await world.events()).toEqual([]);

    await Promise.all([world.start(), world.start()]);
    await world.waitFor(() => textOf(slack.modal("UDEV")!).includes("Done."));
    await expect.poll(world.unanswered, PATIENTLY).toBe(0);
    expect((await world.events()).filter((event) => event !== "approved").toSorted()).toEqual([
      "approval",
      "break-glass",
      "plan requested",
      "plan requested",
    ]);
  });

  test("what cannot be stored is refused in time, and is never done", async () => {
    await using world = await slackRoles({ mode, repo: { break_glass: ["UDEV"] } });
    const { slack } = world;
    await world.start({ storeMs: 1000 });
    const card = await world.card("frozen22");
    await slack.click("UDEV", card, "Break glass");
    await world.waitFor(() => slack.modal("UDEV"));

    world.redis.freeze();
    const [form, command, click] = await Promise.all([
      slack.submit("UDEV", { reason: "The site is down" }),
      slack.command("UBOB", CHANNEL, "plan infra a"),
      slack.click("UANN", card, "Approve"),
      slack.mention("UBOB", CHANNEL, "plan infra b"),
    ]);
    const replies = () => [...slack.privateReplies("UANN"), ...slack.privateReplies("UBOB")].map(textOf);
    await world.waitFor(() => replies().length === 3);
    for (const said of [form.errors!.reason, ...replies()]) expect(said).toContain("so nothing was done");
    expect(Math.max(command.latencyMs, click.latencyMs)).toBeLessThan(3000);

    world.redis.thaw();
    await world.replyAfter("UBOB", () => slack.command("UBOB", CHANNEL, "status"));
    await expect.poll(world.unanswered, PATIENTLY).toBe(0);

    await world.redis.command("CONFIG", "SET", "maxmemory", "1");
    const whenFull = await world.replyAfter("UBOB", () => slack.command("UBOB", CHANNEL, "plan infra a"));
    expect(whenFull).toContain("so nothing was done");
    expect(await world.events()).toEqual([]);
  });
});

test("a write that lands late is withdrawn, and only then called undone", async () => {
  await using world = await slackRoles();
  const { slack } = world;
  await world.start({ storeMs: 1000 });
  vi.spyOn(Transaction.prototype, "commit").mockImplementationOnce(function (this: Transaction) {
    world.redis.freeze();
    return this.commit();
  });
  const said = await world.replyAfter("UDEV", () => slack.command("UDEV", CHANNEL, "plan infra a"));
  expect(said).toContain("does not know whether your request was saved");
  expect(await world.replyAfter("UDEV", async () => world.redis.thaw())).toContain("has been withdrawn");
  expect([await world.unanswered(), await world.events()]).toEqual([0, []]);
});

test("a stall of the process is not taken for a silent Redis", async () => {
  await using world = await slackRoles();
  await world.start({ storeMs: 1500 });
  vi.spyOn(Claim.prototype, "store").mockImplementationOnce(function (this: Claim) {
    setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1600));
    return this.store();
  });
  const said = await world.replyAfter("UDEV", () => world.slack.command("UDEV", CHANNEL, "status"));
  expect(said).toContain("No run is open");
});

test("a request that took effect is only answered by the next process, and an old one is refused", async () => {
  await using world = await slackRoles();
  const { slack, store } = world;
  const left = async (id: string, user: string, receivedAt: number) => {
    const asked = { kind: "command", text: "plan infra a" } as const;
    const claim = new Claim(
      store,
      id,
      { caller: { user, channel: CHANNEL }, asked, receivedAt, attempts: 1 },
      1,
    );
    await claim.store();
    return claim;
  };
  const done = await left("done", "UANN", Date.now());
  await store.transact((tx) => done.enact(tx, { done: ["It is locked."] }));
  const old = await left("old", "UBOB", Date.now() - 20 * 60_000);
  // A process that was suspended while it served the request.
  await expect(store.transact((tx) => old.enact(tx, {}))).rejects.toThrow("waited too long");

  await world.start();
  await expect.poll(world.unanswered, PATIENTLY).toBe(0);
  expect(slack.privateReplies("UANN").map(textOf)).toEqual(["It is locked."]);
  expect(slack.privateReplies("UBOB").map(textOf)).toEqual([expect.stringContaining("waited too long")]);
  expect(await world.events()).toEqual([]);
  // Its first process was only stalled.
  await expect(store.transact((tx) => old.enact(tx, {}))).rejects.toThrow(ClaimLost);
});

test("an answer that Slack did not take is sent again", async () => {
  await using world = await slackRoles();
  await world.start();
  const { slack } = world;
  slack.faults.down = true;
  await slack.command("UDEV", CHANNEL, "plan nothing");
  await expect.poll(() => world.logged.join(), PATIENTLY).toContain("a request was interrupted");
  slack.faults.down = false;
  await expect.poll(world.unanswered, PATIENTLY).toBe(0);
  expect(slack.privateReplies("UDEV").map(textOf)).toEqual([expect.stringContaining("nothing")]);
});

test.each(["started", "starting"])("the answer to a cancel of a %s run is sent again", async (stage) => {
  await using world = await slackRoles();
  const { slack, store } = world;
  await world.start();
  if (stage === "started") await world.seed("started2");
  else await slack.command("UDEV", CHANNEL, "plan infra a");
  await expect.poll(() => unfinishedRuns(store), PATIENTLY).toHaveLength(1);
  const [{ id }] = await unfinishedRuns(store);
  await world.waitFor(() => slack.messages().some((message) => textOf(message).includes(id)));
  const ways = ["response_url", "chat.postEphemeral", "chat.postMessage"];
  const mends = ways.map((way) => slack.faults.refuse(way, "500"));
  await slack.command("UDEV", CHANNEL, `cancel ${id}`);
  await expect.poll(() => world.logged.join(), PATIENTLY).toContain("a request was interrupted");
  for (const mend of mends) mend();
  await expect.poll(world.unanswered, PATIENTLY).toBe(0);
  expect(slack.privateReplies("UDEV").map(textOf)).toEqual([expect.stringContaining("Cancelling")]);
});

test("a decision that every root refused is not taken when its answer is sent again", async () => {
  await using world = await slackRoles();
  const { slack } = world;
  await world.start();
  await world.seed("several2", 2);
  slack.setGroup("SSRE", ["UANN"]);
  const ways = ["response_url", "chat.postEphemeral", "chat.postMessage"];
  const mends = ways.map((way) => slack.faults.refuse(way, "500"));
  await slack.command("UBOB", CHANNEL, "cancel several2");
  await expect.poll(() => world.logged.join(), PATIENTLY).toContain("a request was interrupted");
  slack.setGroup("SSRE", ["UANN", "UBOB"]);
  for (const mend of mends) mend();
  await expect.poll(world.unanswered, PATIENTLY).toBe(0);
  expect(await world.events()).toEqual([]);
  expect(slack.privateReplies("UBOB").map(textOf)).toEqual([expect.stringContaining("Done for 0 of 2")]);
});

test("of 200 commands at once, each is stored or told of queued_runs_per_user", async () => {
  await using world = await slackRoles({ config: { limits: { queued_runs_per_user: 7 } } });
  const { slack } = world;
  const times = { storeMs: 20_000, claimMs: 5000 };
  await Promise.all([world.start(times), world.start(times)]);
  await Promise.all(
    Array.from({ length: 200 }, (_, n) => slack.command("UDEV", CHANNEL, `plan infra r${n}`)),
  );
  const served = async () => (await world.events()).length + slack.privateReplies("UDEV").length;
  await expect.poll(served, PATIENTLY).toBe(200);
  expect(await world.events()).toHaveLength(7);
  expect(slack.privateReplies("UDEV").filter((m) => textOf(m).includes("limit of 7"))).toHaveLength(193);
});
