import { expect, test } from "vitest";
import { check } from "./check.ts";
import type { Records } from "./records.ts";
import { planRounds } from "./rounds.ts";

/** Branch a is applied and merged, then branch b is applied on top of it. */
function soundRecords(): Records {
  const root = "network";
  const people = { root, user: "SRE", requester: "DEV" };
  const applied = { root, requester: "DEV", status: "Applied", buttons: [] };
  return {
    approvers: ["SRE", "DEV"],
    restrictions: [],
    requests: ["a", "b"],
    commands: ["plan infra@a", "plan infra@b", "cancel run-a"].map((text) => ({ user: "DEV", text })),
    replies: ["DEV"],
    pushes: [
      { at: 1, root, branch: "a", commit: "a1", code: ["a.1"] },
      { at: 2, root, branch: "b", commit: "b1", code: ["b.1"] },
      { at: 40, root, branch: "main", commit: "m1", code: ["a.1"] },
    ],
    approvals: [
      { ...people, at: 10, run: "run-a", branch: "a", code: ["a.1"] },
      { ...people, at: 50, run: "run-b", branch: "b", code: ["a.1", "b.1"] },
    ],
    applies: [
      { id: "first", root, code: ["a.1"], start: 20, end: 30, saved: true },
      { id: "second", root, code: ["a.1", "b.1"], start: 60, end: 70, saved: true },
    ],
    cards: [
      { ...applied, run: "run-a", branch: "a", head: "a1" },
      { ...applied, run: "run-b", branch: "b", head: "b1" },
    ],
    deadCards: [],
    pulls: [{ branch: "b", head: "b1", statuses: [{ commit: "b1", state: "success" }], comments: 1 }],
    failedChecks: [{ stamp: "b.1", until: 55 }],
    crashes: [],
    secrets: { password: "hunter2 hunter2" },
    texts: { "worker.log": "password = (sensitive)" },
  };
}

function brokenRules(change: (records: Records) => unknown) {
  const records = soundRecords();
  change(records);
  return [...new Set(check(records).map(({ rule }) => rule))];
}

function push(records: Records, at: number, branch: string, code: string[]) {
  records.pushes.push({ at, root: "network", branch, commit: "new", code });
  records.pushes.sort((a, b) => a.at - b.at);
}

const planted: [string, (records: Records) => unknown, string[]][] = [
  ["an apply begins before the last has ended", (r) => (r.applies[0].end = 61), ["overlap"]],
  ["a run is applied again", (r) => r.applies.push({ ...r.applies[1], start: 80, end: 90 }), ["twice"]],
  [
    "two presses on one run each start an apply",
    (r) => [r.approvals.push({ ...r.approvals[1], at: 51 }), r.applies.push({ ...r.applies[1], start: 80 })],
    ["twice"],
  ],
  ["nobody approved", (r) => r.approvals.pop(), ["unapproved", "untrue card"]],
  ["the approval came afterwards", (r) => (r.approvals[1].at = 61), ["unapproved", "untrue card"]],
  ["the requester approved", (r) => (r.approvals[1].user = "DEV"), ["unapproved", "untrue card"]],
  ["an outsider approved", (r) => (r.approvals[1].user = "GUEST"), ["unapproved", "untrue card"]],
  ["other code was approved", (r) => (r.approvals[1].code = ["b.1"]), ["unapproved", "untrue card"]],
  ["the branch moved before the approval", (r) => push(r, 45, "b", ["b.2"]), ["stale"]],
  ["the default branch moved before the approval", (r) => push(r, 45, "main", ["a.1", "c.1"]), ["stale"]],
  [
    "the branch moved while the run waited for the lock",
    (r) => [(r.applies[0].end = 58), push(r, 55, "b", ["b.2"])],
    ["stale"],
  ],
  ["a card says Cancelled of an apply that ran", (r) => (r.cards[1].status = "Cancelled"), ["untrue card"]],
  [
    "a card says Applied of a state never written",
    (r) => (r.applies[1].saved = false),
    ["untrue card", "untrue status"],
  ],
  ["a card stays at Applying", (r) => (r.cards[1].status = "Applying"), ["untrue card", "unfinished"]],
  ["a final card keeps Approve", (r) => (r.cards[1].buttons = ["Approve"]), ["unfinished"]],
  ["a request has no card", (r) => r.requests.push("c"), ["unfinished"]],
  ["a command has no answer", (r) => r.replies.pop(), ["lost command"]],
  [
    "an earlier copy of a card keeps a button",
    (r) => r.deadCards.push({ ...r.cards[0], status: "Queued", buttons: ["Cancel"] }),
    ["dead card"],
  ],
  [
    "a reload had removed the approver",
    (r) => r.restrictions.push({ from: 45, to: 65, approvers: ["OTHER"] }),
    ["unapproved", "untrue card"],
  ],
  ["a required check still failed", (r) => (r.failedChecks[0].until = 61), ["failing check"]],
  [
    "an applied head's status stays pending",
    (r) => (r.pulls[0].statuses[0].state = "pending"),
    ["lost status"],
  ],
  [
    "the status passes on a commit that was not applied",
    (r) => [push(r, 75, "b", ["b.2"]), r.pulls[0].statuses.push({ commit: "new", state: "success" })],
    ["untrue status"],
  ],
  ["a pull request gets two comments", (r) => r.pulls[0].comments++, ["second comment"]],
  [
    "a run's card says Applied, and one of its roots was not",
    (r) => [r.cards.push({ ...r.cards[0], root: undefined }), r.pushes.push({ ...r.pushes[0], root: "dns" })],
    ["untrue card"],
  ],
  ["a secret is logged", (r) => (r.texts["worker.log"] = "x hunter2 hunter2 x"), ["secret"]],
  ["a secret is sent in a URL", (r) => (r.texts.slack = "?p=hunter2%20hunter2"), ["secret"]],
  ["a process ends by itself", (r) => r.crashes.push("worker-1 ended by itself"), ["crash"]],
  [
    "nothing is applied",
    (r) => [(r.applies = []), r.cards.forEach((card) => (card.status = "Plan failed"))],
    ["untrue status", "too few applies"],
  ],
];

test.each(planted)("the check fails when %s", (_name, change, rules) => {
  expect(brokenRules(change)).toEqual(rules);
});

const harmless: [string, (records: Records) => unknown][] = [
  ["nothing is wrong", () => {}],
  ["an earlier copy of a card is retired", (r) => r.deadCards.push({ ...r.cards[0], status: "Queued" })],
  ["the approver was back before the apply", (r) => r.restrictions.push({ from: 45, to: 55, approvers: [] })],
  ["a push comes after the heads may have been read", (r) => push(r, 55, "b", ["b.2"])],
  [
    "applies of different roots overlap",
    (r) => {
      r.applies[0].end = 65;
      for (const record of [r.applies[0], r.approvals[0], r.pushes[0], r.cards[0]]) record.root = "database";
    },
  ],
  [
    "an interrupted apply is planned, approved and applied anew",
    (r) => {
      r.applies[1].saved = false;
      r.cards[1].status = "Interrupted";
      r.approvals.push({ ...r.approvals[1], at: 75, run: "run-c" });
      r.applies.push({ ...r.applies[1], start: 80, end: 90, saved: true });
      r.cards.push({ ...r.cards[1], run: "run-c", status: "Applied" });
    },
  ],
];

test.each(harmless)("the check passes when %s", (_name, change) => {
  expect(brokenRules(change)).toEqual([]);
});

test("a seed decides the requests", () => {
  expect(planRounds(7, 31).flat(2)).toHaveLength(31);
  expect(planRounds(7, 31)).toEqual(planRounds(7, 31));
  expect(planRounds(7, 31)).not.toEqual(planRounds(8, 31));
});
