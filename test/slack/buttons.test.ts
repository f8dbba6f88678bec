import { afterAll, beforeAll, expect, test } from "vitest";
import { buttonsOf } from "../../src/demo/slack/reading.ts";
import { CHANNEL, slackRoles } from "../support/slack-role.ts";
import { labelsOf, textOf } from "../support/team.ts";

let world: Awaited<ReturnType<typeof slackRoles>>;

beforeAll(async () => {
  world = await slackRoles({ repo: { break_glass: ["UDEV"] } });
  await world.start({ storeMs: 10_000 });
});

afterAll(() => world[Symbol.asyncDispose]());

const lastReply = (user: string) => world.slack.privateReplies(user).at(-1)!;
const showing = (text: string) => world.slack.workspace.messages.filter((m) => textOf(m).includes(text));

test("without the history scopes, a dead second card does nothing, and is retired when pressed", async () => {
  const { slack } = world;
  slack.api.scopes.delete("channels:history");
  slack.faults.failNext("chat.postMessage", "500-after-accepting", 2);
  await world.seed("doubled2");
  const cards = () => showing("run doubled2").filter((message) => labelsOf(message).includes("Approve"));
  await world.waitFor(() => cards()[2] && slack.thread(cards()[2]!)[0]);
  const [dead, uneditable, live] = cards();

  const press = (card) => world.replyAfter("UANN", () => slack.click("UANN", card, "Approve"));
  expect(await press(dead)).toContain("so nothing was done. Go on at run doubled2");
  expect(JSON.stringify(dead!.blocks)).toContain(live!.ts.replace(".", ""));
  const mend = slack.faults.refuse("chat.update", "edit_window_closed");
  await press(uneditable);
  mend();
  expect(cards()).toEqual([live]);
  expect(await world.events()).toEqual([]);

  const { value } = buttonsOf(live!)[0]!;
  const other = await world.card("another2");
  const forged = () => slack.click("UANN", other, "Approve", { value });
  expect(await world.replyAfter("UANN", forged)).toContain("does not belong");
  expect(labelsOf(other)).toContain("Approve");

  await slack.click("UANN", live!, "Approve");
  await expect.poll(() => world.events(), { timeout: 20_000 }).toContain("approval");
});

test("a button is answered where it is: in its thread, or in the channel", async () => {
  const { slack } = world;
  await world.seed("several2", 2);
  const root = await world.waitFor(() =>
    showing("several2/1").find((message) => message.threadTs && labelsOf(message).includes("Approve")),
  );
  await world.replyAfter("UDEV", () => slack.click("UDEV", root, "Approve"));
  expect(lastReply("UDEV").threadTs).toBe(root.threadTs);

  const card = slack.workspace.find(CHANNEL, root.threadTs)!;
  await world.replyAfter("UDEV", () => slack.click("UDEV", card, "Approve"));
  expect(lastReply("UDEV").threadTs).toBeUndefined();

  await slack.click("UDEV", root, "Break glass");
  await world.waitFor(() => slack.modal("UDEV"));
  // A refusal that comes late, when the form has been closed.
  const mend = slack.faults.refuse("views.update", "not_found");
  slack.faults.delayMs = 2200;
  await world.replyAfter("UDEV", async () => {
    await slack.submit("UDEV", { reason: " " });
    slack.faults.delayMs = 0;
  });
  mend();
  expect(lastReply("UDEV").threadTs).toBe(root.threadTs);
});

test("further pages of a text stay in its thread", async () => {
  const { slack } = world;
  slack.faults.uploadsDisabled = true;
  await world.seed("paged222", 1, { notes: [{ text: ["Long"], detail: "a line\n".repeat(1200) }] });
  const first = await world.waitFor(() => showing("Page 1 of")[0]);
  await world.replyAfter("UBOB", () => slack.click("UBOB", first, "Next page"));
  const next = lastReply("UBOB");
  expect(next.threadTs).toBe(first.threadTs);
  await slack.click("UBOB", next, "Next page");
  await world.waitFor(() => textOf(next).includes("Page 3 of"));
});
