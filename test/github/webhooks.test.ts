import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { readWebhook } from "../../src/github/webhooks.ts";
import {
  checkRunWebhook,
  mergeGroupWebhook,
  pullWebhook,
  pushWebhook,
  reviewWebhook,
  statusWebhook,
} from "../support/github-payloads.ts";
import { connect, SLUG } from "./setup.ts";

async function listening() {
  const { hub, repo } = await connect();
  const server = createServer((request, response) => {
    const signature = request.headers["x-hub-signature-256"] as string;
    const event = request.headers["x-github-event"] as string;
    void text(request)
      .then((body) => readWebhook({ secret: hub.webhookSecret, signature, event, body }))
      .then((read) => response.setHeader("connection", "close").end(JSON.stringify(read)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/github/events`;
  const send = async (webhook) => (await hub.sendWebhook(url, webhook)).json();
  return { repo, pull: repo.openPull("機能/a"), send };
}

const amended = ({ event, payload }, changes) => ({ event, payload: { ...payload, ...changes } });

test("pushes and deletions of branches are read, and tags are not", async () => {
  const { repo, pull, send } = await listening();
  const push = { kind: "push", slug: SLUG, gitHubId: repo.id, branch: "機能/a" };
  const webhook = pushWebhook(repo, "機能/a", pull.head);
  expect(await send(webhook)).toEqual({ ...push, head: pull.head });
  expect(await send(pushWebhook(repo, "機能/a", undefined))).toEqual(push);
  expect(await send(amended(webhook, { ref: "refs/tags/v1" }))).toBe("ignored");
});

test("a pull request's life", async () => {
  const { repo, pull, send } = await listening();
  const on = (action, changes = {}) => send(amended(pullWebhook(repo, pull, action), changes));
  for (const action of ["opened", "reopened", "ready_for_review"]) {
    expect(await on(action)).toMatchObject({
      kind: "pull",
      slug: SLUG,
      action: "opened",
      pull: { head: pull.head },
    });
  }
  expect(await on("synchronize")).toMatchObject({ action: "updated" });
  expect(await on("edited", { changes: { base: { ref: { from: "b" } } } })).toMatchObject({
    action: "updated",
  });
  expect(await on("edited", { changes: { title: { from: "Old" } } })).toBe("ignored");
  repo.closePull(pull);
  expect(await on("closed")).toMatchObject({ action: "closed" });
  repo.mergePull(pull);
  expect(await on("closed")).toMatchObject({ action: "merged" });
});

test("reviews, checks and others' statuses name their branch", async () => {
  const { repo, pull, send } = await listening();
  for (const webhook of [
    reviewWebhook(repo, pull),
    checkRunWebhook(repo, pull),
    statusWebhook(repo, pull, "ci"),
  ]) {
    expect(await send(webhook)).toEqual({ kind: "review", slug: SLUG, gitHubId: repo.id, branch: "機能/a" });
  }
  expect(await send(statusWebhook(repo, pull, "tfchat/plan"))).toBe("ignored");
  expect(await send({ event: "ping", payload: { zen: "Keep it simple." } })).toBe("ignored");
});

test("a merge group is read from its own event, and from the push of its branch", async () => {
  const { repo, pull, send } = await listening();
  const branch = `gh-readonly-queue/release/1/pr-1-${"b".repeat(40)}`;
  const webhook = mergeGroupWebhook(repo, {
    ref: `refs/heads/${branch}`,
    head: pull.head,
    parent: "",
    base: "main",
  });
  for (const sent of [webhook, pushWebhook(repo, branch, pull.head)])
    expect(await send(sent)).toMatchObject({ kind: "merge group", head: pull.head });
  expect(await send(amended(webhook, { action: "destroyed" }))).toBe("ignored");
  expect(await send(pushWebhook(repo, branch, undefined))).toBe("ignored");
});

test("only the signed body is believed, as JSON or as a form", async () => {
  const { hub, repo } = await connect();
  const json = JSON.stringify(pushWebhook(repo, "main", "a".repeat(40)).payload);
  const read = (body, changes = {}) =>
    readWebhook({ secret: hub.webhookSecret, event: "push", body, signature: hub.sign(body), ...changes });
  expect(await read(new URLSearchParams({ payload: json }).toString())).toMatchObject({ branch: "main" });
  expect(await read("not JSON")).toBe("ignored");
  const forgeries = [
    { signature: undefined },
    { signature: "sha256=0" },
    { secret: "other" },
    { secret: "" },
  ];
  for (const forgery of [...forgeries, { body: json.replace("main", "prod") }, { body: "" }]) {
    expect(await read(json, forgery)).toBe("unsigned");
  }
});
