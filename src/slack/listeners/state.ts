import { effectiveRules } from "../../config/effective-rules.ts";
import { approversIn, plannersIn } from "../../config/people.ts";
import { rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { addressOf, stepsOf } from "../../review/address.ts";
import { LONGEST_ATTRIBUTE } from "../../review/state-object.ts";
import { ANY_KEY } from "../../runs/history.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { isAmong, whyNotPlanner } from "../../runs/people.ts";
import { code, counted, listOf, person, say, sha, type Phrase } from "../../runs/phrase.ts";
import type { Sharer } from "../../runs/state.ts";
import { audit, type AuditEntry } from "../../store/audit.ts";
import { loadText } from "../../store/plans.ts";
import type { Answer } from "../../store/questions.ts";
import { Refusal } from "../../support/errors.ts";
import { joined, sentence, type Message } from "../messages/blocks.ts";
import { page, pagesOf } from "../messages/documents.ts";
import type { SlackServices } from "../services.ts";
import { denial, type Caller } from "./caller.ts";
import { oneRootAt, TERRAFORM_WAIT_MS } from "./queries.ts";

export interface Look {
  verb: "state list" | "state show";
  repo: string;
  dir: string;
  workspace: string | undefined;
  address: string | undefined;
}

type Noted = Pick<AuditEntry, "repo" | "dir" | "workspace" | "address">;

const LONGEST_REASON = 300;

/** Neither an answer nor a refusal is given before the audit log has it. */
export async function lookAtState(
  slack: SlackServices,
  caller: Caller,
  repoNamed: (name: string) => RepoConfig,
  look: Look,
): Promise<Message> {
  // Until the state is read, it is not known whether a key is a secret.
  const noted: Noted = { dir: look.dir, workspace: look.workspace, address: withoutTextKeys(look.address) };
  // Not `enact`: after a crash, the request must be served again, or it would have no answer.
  const record = (event: string, reason?: string) =>
    slack.store.transact(async (tx) =>
      audit(tx, {
        ...slack.redactor.scrubAll({ ...noted, reason }),
        repo: noted.repo,
        event,
        by: caller.user,
      }),
    );
  let message: Message;
  try {
    message = await answer(slack, caller, repoNamed(look.repo), look, noted);
  } catch (error) {
    if (error instanceof Refusal)
      await record(`${look.verb} refused`, slack.redactor.scrub(error.message).slice(0, LONGEST_REASON));
    throw error;
  }
  await record(look.verb === "state list" ? "state listed" : "state shown");
  return message;
}

function withoutTextKeys(address: string | undefined): string | undefined {
  const steps = stepsOf(address ?? "").map(({ name, key }) => ({
    name,
    key: key.includes('"') ? ANY_KEY : key,
  }));
  return address && addressOf(steps);
}

/** Fills in `noted` as it learns more. */
async function answer(
  slack: SlackServices,
  caller: Caller,
  repo: RepoConfig,
  { verb, dir, workspace, address }: Look,
  noted: Noted,
): Promise<Message> {
  noted.repo = repo.id;
  const root = oneRootAt(repo, dir, workspace);
  noted.workspace = root.workspace;
  const withValues = verb === "state show";
  await (withValues ? admitApprover(slack, caller, repo, root, []) : admitReader(slack, caller, repo, root));

  const view = await slack.asker.ask(
    "stateView",
    { ...root, repo: repo.id, address, withValues },
    { pool: rulesFor(repo, root).pool, waitMs: TERRAFORM_WAIT_MS },
  );
  noted.address = view.address;
  if (withValues) await admitApprover(slack, caller, repo, root, view.sharers);
  const { found } = view;
  if ("problem" in found) throw new Refusal(found.problem);

  const name = code(`${repo.name} ${rootLabel(root)}`);
  if (found.count === 0) return sentence(joined([describeEmpty(name, view), ...remarksOn(view)], " "));
  const body = await loadText(slack.store, found.text);
  if (body === undefined)
    throw new Refusal("The worker's answer cannot be decrypted. Have an operator run tfchat doctor.");
  const where = say`the state of ${name} (serial ${String(view.serial)})`;
  const { leftOut = [] } = found;
  const comment = [
    withValues
      ? say`From ${where}, as it was last applied or refreshed. Known secrets are masked.`
      : say`${counted(found.count, "instance")}${view.address ? say` at ${code(view.address)}` : []} in ${where}.`,
    leftOut.length > 0 &&
      say`⚠️ Left out for having over ${LONGEST_ATTRIBUTE.toLocaleString("en")} characters: ${listOf(leftOut.map(code), 5)}.`,
    ...remarksOn(view),
  ];
  return page(joined(comment, " "), found.text, pagesOf(body), 0);
}

function describeEmpty(name: Phrase[number], { label, serial }: Answer<"stateView">): Phrase {
  return serial === undefined
    ? say`${name} has no state at ${code(label)}.`
    : say`The state of ${name} at ${code(label)} has no resources.`;
}

function remarksOn({ isRetired, isApplying, lastCommit, heldBy }: Answer<"stateView">): (Phrase | false)[] {
  return [
    isRetired && say`The root is retired.`,
    lastCommit !== undefined &&
      say`Its folder is deleted, so it was read with the code of ${sha(lastCommit)}.`,
    heldBy !== undefined && say`It was read with the code that ${code(heldBy)} applied.`,
    isApplying && say`⚠️ An apply is under way, so this may change.`,
  ];
}

/** A plan's card shows addresses too, so a list is for whoever may plan or approve the root. */
async function admitReader({ directory }: SlackServices, { user }: Caller, repo: RepoConfig, root: RootName) {
  const rules = rulesFor(repo, root);
  const membership = await directory.groupsAmong([...plannersIn(repo), ...approversIn(repo)]);
  const { groups } = membership;
  if (!whyNotPlanner(rules, user, groups) || isAmong(user, rules.approvers, groups)) return;
  const people = [...new Set([...(rules.planners ?? []), ...rules.approvers])];
  throw denial(say`Only ${listOf(people.map(person))} may list this root's state.`, membership);
}

async function admitApprover(
  { directory, config }: SlackServices,
  { user }: Caller,
  repo: RepoConfig,
  root: RootName,
  sharers: Sharer[],
): Promise<void> {
  const { each, sharedWith } = effectiveRules(config, repo, root, sharers);
  const membership = await directory.groupsAmong(each.flatMap(({ approvers }) => approvers));
  const closed = each.findIndex(({ approvers }) => !isAmong(user, approvers, membership.groups));
  if (closed < 0) return;
  const sharer = sharedWith[closed - 1];
  const whose = sharer
    ? say`This root shares its state with ${code(sharer)}, and only that root's`
    : say`Only this root's`;
  throw denial(
    say`${whose} approvers may see the values in it: ${listOf(each[closed]!.approvers.map(person))}. ${code("/tf state list")} shows the addresses.`,
    membership,
  );
}
