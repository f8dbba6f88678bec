import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { pino } from "pino";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { Report } from "../../src/cli/doctor/report.ts";
import { checkSlack } from "../../src/cli/doctor/slack.ts";
import { labelsOf, textOf } from "../../src/demo/slack/reading.ts";
import { SlackStandIn } from "../../src/demo/slack/stand-in.ts";
import { slackClient } from "../../src/slack/client.ts";
import { deliverRun } from "../../src/slack/delivery/deliver.ts";
import { Directory } from "../../src/slack/directory.ts";
import { reply } from "../../src/slack/listeners/caller.ts";
import { sentence } from "../../src/slack/messages/blocks.ts";
import { undeliveredRuns } from "../../src/store/deliveries.ts";
import { EmbeddedServer } from "../../src/store/embedded.ts";
import { keys } from "../../src/store/keys.ts";
import { readRoot, readRun, saveRun } from "../../src/store/runs.ts";
import { Store } from "../../src/store/store.ts";
import { Redactor } from "../../src/support/redact.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/support/time.ts";
import { load } from "../config/samples.ts";
import { viewWith } from "../runs/views.ts";

const [CHANNEL, OTHER, DEV, ANN, RUN] = ["CINFRA", "COTHER", "UDEV", "UANN", "abcdefgh"];
const ROOT = { run: RUN, index: 0 };
const DRIFT_ENTRY = {
  dir: "aws/dev",
  workspace: "default",
  kinds: ["outside"],
  digest: "d",
  error: "No",
  news: "new",
  since: 0,
};
const log = pino({ level: "silent" });
const dataDir = mkdtempSync(join(tmpdir(), "tfchat-delivery-"));
const config = load(`repos:
  infra: { url: /srv/infra, channels: ${CHANNEL}, approvers: ${ANN} }
`);
let server: EmbeddedServer;
let store: Store;
let slack: SlackStandIn;
let services;

beforeAll(async () => {
  server = await EmbeddedServer.in(dataDir);
  await server.start();
  store = await Store.open({ address: server.socket, secretKey: "k".repeat(32), retentionMs: HOUR_MS, log });
});

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  await store.redis.flushall();
  slack = await SlackStandIn.start({
    users: { [DEV]: {}, [ANN]: {} },
    channels: { [CHANNEL]: {}, [OTHER]: {} },
  });
  const env = slack.env();
  const client = slackClient({ botToken: env.SLACK_BOT_TOKEN, apiUrl: env.SLACK_API_URL }, log);
  const workspace = { teamId: "T0ACME", url: `${slack.origin}/`, botName: "tfchat" };
  const directory = new Directory(client, store, log);
  services = { config, store, log, client, workspace, directory, redactor: new Redactor() };
});

afterEach(async () => {
  vi.useRealTimers();
  await slack.stop();
});

afterAll(async () => {
  await store.close();
  await server.stop();
  rmSync(dataDir, { recursive: true, force: true });
});

const note = (text, more = {}) => ({ text: [text], at: 0, ...more });

/** Stores UDEV's plan, which awaits approval, as if just asked for. */
async function ask({ run = {}, root = {} } = {}) {
  const responseUrl = slack.api.responseUrls.issue({ user: DEV, channel: CHANNEL });
  const view = viewWith({ run: { createdAt: Date.now(), responseUrl, ...run }, root });
  await store.transact((tx) => {
    saveRun(tx, view.run);
    tx.write(keys.root(ROOT), view.root);
  });
}

async function change(fields) {
  await store.transact(async (tx) => {
    tx.write(keys.root(ROOT), { ...(await readRoot(tx, ROOT)).root, ...fields });
    tx.touch(RUN);
  });
}

const end = () => change({ status: "expired", why: ["Too late."], notes: [note("The result")] });
const isDelivered = async () => !(await undeliveredRuns(store)).includes(RUN);

/** Runs the job as the sweep would, until all is delivered or it has run so many times. */
async function deliver(times = 12, everyMs = 20_000) {
  do {
    await deliverRun(services, { run: RUN });
    vi.advanceTimersByTime(everyMs);
  } while (--times > 0 && !(await isDelivered()));
}

const cards = () => slack.messages(CHANNEL).filter((message) => /infra@feature/.test(textOf(message)));
const saying = (text) => slack.workspace.messages.filter((message) => textOf(message).includes(text));
const toldTo = (user) => [...slack.privateReplies(user), ...slack.messages(user)].map(textOf);
const calls = (method) => slack.requests.filter((request) => request.method === method).length;
const status = async () => (await readRoot(store, ROOT)).root.status;
const about = (text) => (args) => JSON.stringify(args).includes(text);

describe("a channel that takes no posts", () => {
  test.each([
    ["restricted_action", "posting permissions"],
    ["restricted_action_read_only_channel", "posting permissions"],
    ["restricted_action_thread_only_channel", "in a thread"],
    ["is_archived", "Unarchive"],
    ["not_in_channel", "/invite @tfchat"],
    ["ekm_access_denied", "admin"],
    ["token_revoked", "tfchat doctor"],
    ["never_documented", "never_documented"],
  ])("(%s) ends the run, and the requester is told why", async (error, remedy) => {
    slack.faults.refuse("chat.postMessage", error);
    await ask();
    await deliver();
    expect(toldTo(DEV)).toEqual([expect.stringContaining(remedy)]);
    expect(await status()).toBe("cancelled");
    expect(await isDelivered()).toBe(true);
  });

  test("is explained directly to someone who asked by a mention", async () => {
    for (const method of ["chat.postMessage", "chat.postEphemeral"])
      slack.faults.refuse(method, "restricted_action", CHANNEL);
    await ask({ run: { responseUrl: undefined } });
    await deliver();
    expect(slack.messages(DEV).map(textOf)).toEqual([expect.stringContaining("restricted_action")]);
  });

  test("is explained once Slack takes a private message again", async () => {
    slack.faults.refuse("chat.postMessage", "restricted_action");
    slack.faults.refuse("chat.postEphemeral", "restricted_action");
    const mend = slack.faults.refuse("response_url", "500");
    await ask();
    await deliver(1);
    expect([toldTo(DEV), await status()]).toEqual([[], "cancelled"]);
    mend();
    await deliver();
    expect(toldTo(DEV)).toEqual([expect.stringContaining("posting permissions")]);
    expect(await isDelivered()).toBe(true);
  });

  test("does not fill the store with copies of a file that waits", async () => {
    await ask();
    await deliver();
    slack.faults.refuse("files.completeUploadExternal", "posting_to_channel_denied");
    slack.faults.refuse("chat.postMessage", "restricted_action", about("Page 1"));
    await change({ notes: [note("Long", { detail: "a line\n".repeat(1000) })] });
    await deliver(4, HOUR_MS);
    expect(await store.redis.keys("*text-*")).toHaveLength(1);
  });

  test.each([
    ["archived", { archived: true }],
    ["left by the bot", { botIsMember: false, private: true }],
  ])("once %s: the run goes on, its end is told in private, and the card catches up", async (_, closed) => {
    await ask();
    await deliver();
    vi.advanceTimersByTime(HOUR_MS);
    slack.setChannel(CHANNEL, closed);
    await change({ notes: [note("A remark")] });
    await deliver();
    expect(await status()).toBe("awaiting approval");
    await end();
    await deliver();
    expect(toldTo(DEV)).toEqual([
      expect.stringMatching(/cannot post in <#CINFRA>[^]*Awaiting approval/),
      expect.stringMatching(/cannot post in <#CINFRA>[^]*Expired/),
    ]);

    slack.setChannel(CHANNEL);
    await deliver(3, 5 * MINUTE_MS);
    expect(cards().map(textOf)).toEqual([expect.stringContaining("Expired")]);
    expect(saying("The result")).toHaveLength(1);
    expect(await isDelivered()).toBe(true);
  });

  test("is reported to the admins for a run that nobody asked for, and given up after a week", async () => {
    slack.setChannel(CHANNEL, { archived: true });
    await ask({ run: { trigger: "pull request", requester: undefined, responseUrl: undefined } });
    await deliver(7, 24 * HOUR_MS);
    expect(await isDelivered()).toBe(false);
    await deliver(3, 24 * HOUR_MS);
    expect(toldTo(ANN)).toEqual([expect.stringContaining("Unarchive")]);
    expect(await status()).toBe("awaiting approval");
    expect(await isDelivered()).toBe(true);
  });
});

describe("a card that cannot be edited", () => {
  test.each([
    "edit_window_closed",
    "cant_update_message",
    "block_mismatch",
    "update_failed",
    "never_documented",
  ])("(%s) is posted anew, and the old one goes", async (error) => {
    await ask();
    await deliver();
    const [old] = cards();
    slack.faults.refuse("chat.update", error);
    await end();
    await deliver(20, MINUTE_MS);
    expect(cards().map(textOf)).toEqual([expect.stringMatching(/Expired[^]*Earlier replies/)]);
    expect(JSON.stringify(cards()[0].blocks)).toContain(old.ts.replace(".", ""));
    expect((await readRun(store, RUN)).link).toContain(cards()[0].ts.replace(".", ""));
    expect(saying("The result")).toHaveLength(1);
    expect(saying("is ready")).toHaveLength(1);
    expect(await isDelivered()).toBe(true);
  });

  test("still leads to its first thread, which has the diff, after many successors", async () => {
    slack.faults.refuse("chat.update", "cant_update_message");
    const notes = [note("The diff")];
    await ask({ root: { notes } });
    await deliver();
    const [first] = cards();
    for (let count = 0; count < 12; count++) {
      notes.push(note("A remark"));
      await change({ status: "expired", why: [`Reason ${count}`], notes });
      await deliver(3, MINUTE_MS);
    }
    expect(cards().map(textOf)).toEqual([expect.stringContaining("thread 12")]);
    expect(JSON.stringify(cards()[0].blocks)).toContain(first.ts.replace(".", ""));
  });

  test("is not posted anew for every small change", async () => {
    slack.faults.refuse("chat.update", "cant_update_message");
    await ask({ root: { status: "expired", why: ["Reason 0"] } });
    await deliver(1, 1000);
    const posts = calls("chat.postMessage");
    for (const count of [1, 2, 3]) {
      await change({ why: [`Reason ${count}`] });
      await deliver(1, 1000);
    }
    expect(calls("chat.postMessage")).toBe(posts);
    await deliver();
    expect(cards().map(textOf)).toEqual([expect.stringContaining("Reason 3")]);
  });

  test("for a moment stays where it is", async () => {
    await ask();
    await deliver();
    const [card] = cards();
    slack.faults.failNext("chat.update", "external_channel_migrating", 4);
    await end();
    await deliver();
    expect(cards()).toEqual([card]);
    expect(textOf(card)).toContain("Expired");
  });
});

describe("one message", () => {
  test.each(["internal_error", "500", "never_documented", "restricted_action"])(
    "that always fails with %s holds up no other, and the requester hears of it",
    async (error) => {
      const mend = slack.faults.refuse("chat.postMessage", error, about("Cursed"));
      await ask({ root: { notes: [note("Cursed"), note("Harmless")] } });
      await deliver(4, 2000);
      expect(saying("Harmless")).toHaveLength(1);
      await deliver(10, MINUTE_MS);
      expect(toldTo(DEV)).toEqual([expect.stringContaining(error)]);
      expect(await status()).toBe("awaiting approval");
      mend();
      await deliver(2, HOUR_MS);
      expect(saying("Cursed")).toHaveLength(1);
    },
  );

  test("that Slack failed for an hour arrives within minutes of the repair", async () => {
    const mend = slack.faults.refuse("chat.postMessage", "internal_error", about("Cursed"));
    await ask({ root: { notes: [note("Cursed")] } });
    await deliver(13, 5 * MINUTE_MS);
    mend();
    await deliver(2, MINUTE_MS);
    expect(saying("Cursed")).toHaveLength(1);
  });

  test("that fails once keeps its place in the thread", async () => {
    const mend = slack.faults.refuse("chat.postMessage", "500", about("First"));
    await ask({ root: { notes: [note("First"), note("Second")] } });
    await deliver(1);
    mend();
    await deliver();
    expect(slack.thread(cards()[0]).map(textOf).slice(0, 2)).toEqual(["First", "Second"]);
  });

  test.each(["invalid_blocks_format", "msg_blocks_too_long"])(
    "whose blocks draw %s arrives as text and a file",
    async (error) => {
      slack.faults.refuse("chat.postMessage", error, (args) => !!args.thread_ts && about("section")(args));
      await ask({ root: { notes: [note("It failed", { detail: "Error: the detail" })] } });
      await deliver();
      const thread = slack.thread(cards()[0]).map(textOf);
      expect(thread.slice(0, 2)).toEqual([
        expect.stringContaining("It failed"),
        expect.stringContaining("Error: the detail"),
      ]);
      expect(await isDelivered()).toBe(true);
    },
  );

  test.each(["files.getUploadURLExternal", "upload", "files.completeUploadExternal"])(
    "whose file fails at %s is shown in pages",
    async (method) => {
      slack.faults.refuse(method, "internal_error");
      await ask({ root: { notes: [note("Long", { detail: "a line\n".repeat(1000) })] } });
      await deliver();
      expect(saying("Page 1 of")).toHaveLength(1);
    },
  );

  test("that is rate-limited without end lets the others past", async () => {
    slack.faults.refuse("chat.postMessage", "429", about("Cursed"));
    await ask({ root: { notes: [note("Cursed"), note("Harmless")] } });
    await deliver(8, 2100);
    expect(saying("Harmless")).toHaveLength(1);
  });

  test("whose metadata is refused goes without", async () => {
    slack.faults.refuse("chat.postMessage", "metadata_must_be_sent_from_app", (args) => !!args.metadata);
    await ask();
    await deliver();
    expect(cards().map(labelsOf)).toEqual([expect.arrayContaining(["Reject"])]);
  });

  test("of a drift report, refused in one channel, still reaches the other", async () => {
    slack.setChannel(CHANNEL, { archived: true });
    const entry = (channel) => ({ ...DRIFT_ENTRY, channel });
    await ask({
      run: {
        operation: "drift check",
        trigger: "schedule",
        requester: undefined,
        responseUrl: undefined,
        conclusion: { drift: [entry(CHANNEL), entry(OTHER)] },
      },
      root: { status: "checked" },
    });
    await deliver(2);
    expect(slack.messages(OTHER).map(textOf)).toEqual([expect.stringContaining("aws/dev")]);
    expect(toldTo(ANN)).toEqual([expect.stringContaining("<#CINFRA>")]);
  });
});

describe("a thread", () => {
  test.each([
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
    "cannot_reply_to_message",
  ])("that takes no replies (%s) has them put in the channel", async (error) => {
    slack.faults.refuse("chat.postMessage", error, (args) => !!args.thread_ts);
    await ask({ root: { notes: [note("A remark")] } });
    await deliver();
    expect(slack.messages(CHANNEL).map(textOf)).toContainEqual(
      expect.stringMatching(/A remark[^]*run abcdefgh/),
    );
    expect(cards()).toHaveLength(1);
    expect(await isDelivered()).toBe(true);
  });

  test("whose card was deleted unnoticed gets a new card, and leaves no reply in the channel", async () => {
    await ask();
    await deliver();
    slack.deleteMessage(cards()[0]);
    await change({ notes: [note("A remark")] });
    await deliver();
    expect(slack.messages(CHANNEL)).toHaveLength(1);
    expect(slack.thread(cards()[0]).map(textOf)).toEqual(["A remark"]);
  });

  test("whose every card is deleted at once is not begun again without end", async () => {
    await ask({ root: { notes: [note("A remark")] } });
    const { client } = services;
    let deleted = 0;
    const postMessage = async (args) => {
      const answer = await client.chat.postMessage(args);
      if (!args.thread_ts && deleted++ < 10) slack.deleteMessage(cards()[0]);
      return answer;
    };
    await deliverRun({ ...services, client: { chat: { ...client.chat, postMessage } } }, { run: RUN });
    await deliver();
    expect(deleted).toBe(2);
    expect(saying("A remark")).toHaveLength(1);
    expect(await isDelivered()).toBe(true);
  });

  test("in which a run was asked for, once deleted, gives way to the card's own", async () => {
    const parent = slack.say(DEV, CHANNEL, "A question");
    slack.deleteMessage(parent);
    await ask({ run: { thread: parent.ts }, root: { notes: [note("A remark")] } });
    await deliver();
    expect(slack.messages(CHANNEL)).toHaveLength(1);
    expect(slack.thread(cards()[0]).map(textOf)).toContain("A remark");
  });
});

describe("a post that Slack took", () => {
  test.each(["500", "hangup", "fatal_error", "never_documented"])(
    "but answered with %s is found, and not made again",
    async (answer) => {
      slack.faults.refuse("chat.postMessage", `${answer}-after-accepting`);
      await ask({ root: { notes: [note("A remark")] } });
      await deliver(1, 1000);
      for (let count = 0; count < 450; count++) slack.say(ANN, CHANNEL, "Chatter");
      await deliver();
      await change({ status: "expired", why: ["Too late."] });
      await deliver();
      expect(cards().map(textOf)).toEqual([expect.stringContaining("Expired")]);
      expect([saying("A remark").length, saying("is ready").length]).toEqual([1, 1]);
      expect(await isDelivered()).toBe(true);
    },
  );

  test("just before its process died is found", async () => {
    await ask();
    const { client } = services;
    const postMessage = (args) => client.chat.postMessage(args).then(() => new Promise(() => {}));
    void deliverRun({ ...services, client: { chat: { postMessage } } }, { run: RUN });
    await slack.waitFor(() => cards()[0]);
    await deliver();
    expect(cards()).toHaveLength(1);
    expect(slack.thread(cards()[0])).toHaveLength(1);
  });

  test.each(["postMessage", "update"])(
    "late, from a job that was overtaken (%s), leaves one true card",
    async (method) => {
      await ask();
      if (method === "update") {
        await deliver();
        await change({ status: "expired", why: ["Older words."] });
      }
      const { client } = services;
      let overtaken: Promise<void> | undefined;
      const late = async (args) => {
        await (overtaken ??= end().then(() => deliver(1, 0)));
        return client.chat[method](args);
      };
      await deliverRun({ ...services, client: { chat: { ...client.chat, [method]: late } } }, { run: RUN });
      await deliver();
      expect(cards().map(textOf)).toEqual([expect.stringContaining("Too late.")]);
      expect(saying("The result")).toHaveLength(1);
    },
  );

  test("while its history could not be read is retired later", async () => {
    slack.faults.failNext("chat.postMessage", "500-after-accepting");
    slack.faults.refuse("chat.delete", "cant_delete_message");
    const mend = slack.faults.refuse("conversations.history", "429");
    await ask();
    await deliver(6, 2000);
    expect(cards()).toHaveLength(2);
    mend();
    vi.advanceTimersByTime(MINUTE_MS);
    await deliver();
    expect(slack.messages(CHANNEL).map(labelsOf)).toEqual([[], expect.arrayContaining(["Reject"])]);
  });

  test("is made again where the app may not read the channel", async () => {
    slack.api.scopes.delete("channels:history");
    slack.faults.failNext("chat.postMessage", "500-after-accepting");
    await ask();
    await deliver();
    expect(slack.thread(cards()[1])).toHaveLength(1);
    expect(await isDelivered()).toBe(true);
  });
});

describe("a private answer", () => {
  const answer = async (thread?: string) => {
    const responseUrl = slack.api.responseUrls.issue({ user: DEV, channel: CHANNEL });
    await reply(
      services,
      { user: DEV, team: undefined, channel: CHANNEL, thread, responseUrl },
      sentence(["No."]),
    );
  };

  test("stays in its thread, or else goes wherever it can", async () => {
    const { ts } = slack.say(DEV, CHANNEL, "A question");
    await answer(ts);
    slack.setChannel(CHANNEL, { botIsMember: false });
    await answer(ts);
    slack.faults.refuse("response_url", "expired_url");
    await answer(ts);
    expect(saying("No.").map(({ channel, threadTs }) => [channel, threadTs])).toEqual([
      [CHANNEL, ts],
      [CHANNEL, undefined],
      ["DDEV", undefined],
    ]);
  });

  test("is tried again after an error that passes", async () => {
    slack.workspace.hasMessagesTab = false;
    slack.setChannel(CHANNEL, { botIsMember: false });
    slack.faults.failNext("response_url", "500");
    await answer();
    expect(toldTo(DEV)).toEqual(["No."]);
  });
});

test.each([
  [[], /ok +It has every scope/],
  [["users:read"], /ok +It has every scope/],
  [["groups:history"], /warning +It lacks groups:history, so a message can appear twice/],
  [["channels:history", "files:write"], /problem +It lacks files:write, channels:history\./],
])("doctor, without the scopes %j, says %s", async (lacking, said) => {
  using print = vi.spyOn(console, "log").mockImplementation(() => {});
  for (const scope of lacking) slack.api.scopes.delete(scope);
  const env = slack.env();
  const settings = { botToken: env.SLACK_BOT_TOKEN, apiUrl: env.SLACK_API_URL };
  await checkSlack(new Report(new Redactor()), settings, undefined, { log, isConnected: false });
  expect(stripVTControlCharacters(print.mock.calls.join("\n"))).toMatch(said);
});
