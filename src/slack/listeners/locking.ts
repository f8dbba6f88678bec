import { adminsOf, plannersIn } from "../../config/people.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { lockDirectory, unlockDirectory } from "../../requests/lock.ts";
import { lockCovers } from "../../runs/holds.ts";
import { whyNotLock } from "../../runs/locks.ts";
import type { RootName } from "../../runs/names.ts";
import { GIT_WAIT_MS } from "../../store/questions.ts";
import { recordsOf } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import type { SlackServices } from "../services.ts";
import { denial, type Caller } from "./caller.ts";
import type { CommandOf } from "./queries.ts";

export async function changeLock(
  slack: SlackServices,
  { user }: Caller,
  repo: RepoConfig,
  typed: CommandOf<"lock" | "unlock">,
): Promise<Message> {
  const command = typed.verb === "lock" ? await meantLock(slack, repo, typed) : typed;
  const { dir, workspace } = command;
  const admins = adminsOf(slack.config, repo);
  const covered = (workspace ? [{ dir, workspace }] : rootsAt(repo, dir)).map((root) => rulesFor(repo, root));
  const approvers = covered.flatMap((rules) => rules.approvers);
  const membership = await slack.directory.groupsAmong([...admins, ...approvers, ...plannersIn(repo)]);
  const request = { ...command, repo: repo.name, user, groups: membership.groups };
  if (command.verb === "lock") {
    const refused = covered
      .map((rules) => whyNotLock(request, rules, [...admins, ...rules.approvers]))
      .find(Boolean);
    if (refused) throw denial(refused, membership);
    await assertRoot(slack, repo, command);
  }
  const answer = await (command.verb === "lock" ? lockDirectory : unlockDirectory)(slack, repo, request);
  if ("refused" in answer) throw denial(answer.refused, membership, { mayBeOther: true });
  return { ...sentence(answer.done), broadcast: true };
}

/** A reason's last words are a flag only if they name a workspace that the root has. */
async function meantLock(
  { store }: SlackServices,
  repo: RepoConfig,
  command: CommandOf<"lock">,
): Promise<CommandOf<"lock">> {
  const { dir, otherReading } = command;
  if (!otherReading) return command;
  const known = [...rootsAt(repo, dir), ...(await recordsOf(store, repo.id))];
  const isFlag = known.some((root) => lockCovers({ dir, workspace: otherReading.workspace }, root));
  return isFlag ? { ...command, ...otherReading } : command;
}

/** A lock on a mistyped name would protect nothing. A root that was planned before needs neither git nor a worker. */
async function assertRoot(
  { store, asker }: SlackServices,
  repo: RepoConfig,
  { dir, workspace }: CommandOf<"lock">,
): Promise<void> {
  const isIt = (root: RootName) => lockCovers({ dir, workspace }, root);
  const planned = await recordsOf(store, repo.id);
  if (planned.some(isIt)) return;
  const known = [...planned, ...(await asker.ask("roots", { repo: repo.id }, { waitMs: GIT_WAIT_MS })).roots];
  if (known.some(isIt)) return;
  const workspaces = known.filter((root) => root.dir === dir).map((root) => root.workspace);
  if (workspace && workspaces.length > 0)
    throw new Refusal(
      `No workspace ${workspace} of ${dir} is known.${didYouMean(workspace, workspaces)} Without -w, all are locked.`,
    );
  const dirs = known.map((root) => root.dir);
  throw new Refusal(`${repo.name} has no root ${dir}.${didYouMean(dir, dirs)}`);
}
