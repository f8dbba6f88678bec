import {
  DEFAULT_BRANCH,
  FINAL,
  merged,
  showApplied,
  STARTED,
  type Apply,
  type Approval,
  type Code,
  type Records,
} from "./records.ts";

/** About half of the requests are meant to end otherwise: rejected, cancelled, stale or killed. */
const LEAST_APPLIES_PER_REQUEST = 0.25;

export interface Violation {
  rule: string;
  detail: string;
}

export function check(records: Records): Violation[] {
  const applies = records.applies.toSorted((a, b) => a.start - b.start);
  return [
    ...overlaps(applies),
    ...unaccounted(records, applies),
    ...unchecked(records),
    ...untrueOnGitHub(records),
    ...outstanding(records),
    ...leaks(records),
    ...records.crashes.map((detail) => ({ rule: "crash", detail })),
    ...tooFew(records),
  ];
}

/** What the bot may still put right, given time. */
export function outstanding(records: Records): Violation[] {
  return [...unfinished(records), ...lostCommands(records), ...deadCards(records), ...lostStatuses(records)];
}

function overlaps(applies: Apply[]): Violation[] {
  return applies.flatMap((apply, index) =>
    applies
      .slice(0, index)
      .filter((earlier) => earlier.root === apply.root && earlier.end > apply.start)
      .map((earlier) => ({
        rule: "overlap",
        detail: `${nameOf(apply)} began ${earlier.end - apply.start} ms before ${nameOf(earlier)} ended`,
      })),
  );
}

/** Pairs each apply with a run of its own that was approved for that code, and compares the two. */
function unaccounted(records: Records, applies: Apply[]): Violation[] {
  const violations: Violation[] = [];
  const statusOf = ({ run, root }: Approval) =>
    records.cards.find((card) => card.run === run && card.root === root)?.status ?? "nothing";
  const applyOf = new Map<string, Apply>();

  for (const apply of applies) {
    const report = (rule: string, what: string) =>
      violations.push({ rule, detail: `${nameOf(apply)} ${what}` });
    const approvals = records.approvals.filter((approval) => permits(records, approval, apply));
    const unused = approvals.filter(({ run, root }) => !applyOf.has(run + root));
    const run = (unused.findLast((approval) => STARTED.includes(statusOf(approval))) ?? unused.at(-1))?.run;
    // Of several presses, the bot may have acted on the first.
    const approval = unused.find((candidate) => candidate.run === run);
    if (!approval) {
      if (approvals.length === 0) report("unapproved", "had no approval for that code");
      else report("twice", `repeated run ${approvals.at(-1)?.run}`);
      continue;
    }
    applyOf.set(approval.run + approval.root, apply);
    if (!wasCurrent(records, approval, apply))
      report("stale", "was not the remote's code while it had the lock");
    if (!STARTED.includes(statusOf(approval)))
      report("untrue card", `ran, but run ${approval.run} shows ${statusOf(approval)}`);
  }

  for (const { run, root, branch, status } of records.cards) {
    const roots = root
      ? [root]
      : records.pushes.filter((push) => push.branch === branch).map((push) => push.root);
    if (status === "Applied" && !roots.every((one) => applyOf.get(run + one)?.saved))
      violations.push({
        rule: "untrue card",
        detail: `run ${run} shows Applied, but no state has its result`,
      });
  }
  return violations;
}

function permits(records: Records, approval: Approval, apply: Apply): boolean {
  const { approvers } =
    records.restrictions.find(({ from, to }) => from < approval.at && apply.start < to) ?? records;
  return (
    approvers.includes(approval.user) &&
    approval.user !== approval.requester &&
    approval.at <= apply.start &&
    approval.root === apply.root &&
    isSame(approval.code, apply.code)
  );
}

/** The heads are read under the lock, so after both the approval and the end of the root's previous apply. */
function wasCurrent({ applies, pushes }: Records, approval: Approval, apply: Apply): boolean {
  const ends = applies
    .filter(({ root, end }) => root === apply.root && end < apply.start)
    .map(({ end }) => end);
  const from = Math.max(approval.at, ...ends);
  const codeAt = (branch: string, time: number) =>
    pushes.findLast((push) => push.branch === branch && push.root === apply.root && push.at <= time)?.code ??
    [];
  const moments = [from, ...pushes.map(({ at }) => at).filter((at) => at > from && at <= apply.start)];
  return moments.some((time) =>
    isSame(apply.code, merged(codeAt(DEFAULT_BRANCH, time), codeAt(approval.branch, time))),
  );
}

function unfinished({ requests, cards }: Records): Violation[] {
  const unanswered = requests.filter((branch) => !cards.some((card) => card.branch === branch));
  const open = cards.filter(
    ({ status, buttons }) =>
      !FINAL.includes(status) || buttons.some((label) => /^(Approve|Reject|Cancel)/.test(label)),
  );
  return [
    ...unanswered.map((branch) => `${branch} never got a card`),
    ...open.map(({ run, status, buttons }) => `run ${run} shows ${status} [${buttons.join(", ")}]`),
  ].map((detail) => ({ rule: "unfinished", detail }));
}

/** Each acknowledged command gets a run's card or a reply. */
function lostCommands({ commands, replies, cards }: Records): Violation[] {
  return [...new Set(commands.map(({ user }) => user))].flatMap((user) => {
    const typed = commands.filter((command) => command.user === user).map(({ text }) => text);
    const runs = new Set(cards.filter(({ requester }) => requester === user).map(({ run }) => run));
    const answers = runs.size + replies.filter((to) => to === user).length;
    const detail = `${user} got ${answers} answers to ${typed.length} commands, the last "${typed.at(-1)}"`;
    return answers < typed.length ? { rule: "lost command", detail } : [];
  });
}

function deadCards(records: Records): Violation[] {
  return records.deadCards
    .filter(({ buttons }) => buttons.length > 0)
    .map(({ run, status, buttons }) => ({
      rule: "dead card",
      detail: `an earlier card of run ${run} shows ${status} [${buttons.join(", ")}]`,
    }));
}

function unchecked({ applies, failedChecks }: Records): Violation[] {
  return applies
    .filter(({ code, start }) =>
      failedChecks.some(({ stamp, until }) => code.includes(stamp) && start < until),
    )
    .map((apply) => ({ rule: "failing check", detail: `${nameOf(apply)} began while its check failed` }));
}

function untrueOnGitHub({ pulls, pushes, applies }: Records): Violation[] {
  const isApplied = (commit: string) =>
    pushes
      .filter((push) => push.commit === commit)
      .every(({ root, code: [stamp = ""] }) =>
        applies.some((apply) => apply.saved && apply.root === root && apply.code.includes(stamp)),
      );
  return pulls.flatMap(({ branch, statuses, comments }) => [
    ...statuses
      .filter(({ commit, state }) => state === "success" && !isApplied(commit))
      .map(({ commit }) => ({
        rule: "untrue status",
        detail: `${commit} of ${branch} passed, but was not applied`,
      })),
    ...(comments > 1 ? [{ rule: "second comment", detail: `${branch} has ${comments} comments` }] : []),
  ]);
}

function lostStatuses({ pulls, cards }: Records): Violation[] {
  return pulls
    .filter(
      ({ branch, head, statuses }) =>
        showApplied(
          cards.filter((card) => card.branch === branch),
          head,
        ) && statuses.findLast(({ commit }) => commit === head)?.state !== "success",
    )
    .map(({ branch }) => ({
      rule: "lost status",
      detail: `${branch} is applied, but its status has not passed`,
    }));
}

function leaks({ secrets, texts }: Records): Violation[] {
  return Object.entries(secrets).flatMap(([name, secret]) => {
    const spellings = [secret, encodeURIComponent(secret), Buffer.from(secret).toString("base64")];
    return Object.entries(texts)
      .filter(([, text]) => spellings.some((spelling) => text.includes(spelling)))
      .map(([where]) => ({ rule: "secret", detail: `${name} is in ${where}` }));
  });
}

/** A bot that applies nothing would pass every other rule. */
function tooFew({ applies, requests }: Records): Violation[] {
  const saved = applies.filter((apply) => apply.saved).length;
  const least = Math.max(1, Math.ceil(requests.length * LEAST_APPLIES_PER_REQUEST));
  return saved >= least
    ? []
    : [{ rule: "too few applies", detail: `${saved} reached the state, of ${least} needed` }];
}

function isSame(one: Code, other: Code): boolean {
  return one.join() === other.join();
}

function nameOf({ id, root, code }: Apply): string {
  return `apply ${id.slice(0, 8)} of ${root} (…${code.slice(-2).join(", ")})`;
}
