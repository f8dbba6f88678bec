import { isGlob, scopeCovers } from "../../config/freeze-scope.ts";
import { adminsOf } from "../../config/people.ts";
import { rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { freeze, unfreeze } from "../../requests/freeze.ts";
import type { FreezeScope } from "../../runs/freezes.ts";
import type { RootName } from "../../runs/names.ts";
import { isAmong } from "../../runs/people.ts";
import { listOf, person, say, type Phrase } from "../../runs/phrase.ts";
import { recordsOf } from "../../store/states.ts";
import { Refusal } from "../../support/errors.ts";
import { didYouMean } from "../../support/nearest.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import type { SlackServices } from "../services.ts";
import { denial, Denied, type Caller } from "./caller.ts";
import type { CommandOf } from "./queries.ts";

/** Short: a freeze may be urgent, and git or the workers may be what is broken. */
const ROOTS_WAIT_MS = 8000;

export async function changeFreeze(
  slack: SlackServices,
  { user, channel, thread }: Caller,
  repo: RepoConfig,
  command: CommandOf<"freeze" | "unfreeze">,
): Promise<Message> {
  const admins = adminsOf(slack.config, repo);
  const membership = await slack.directory.groupsAmong(admins);
  if (!isAmong(user, admins, membership.groups))
    throw denial(say`Only an admin (${listOf(admins.map(person))}) may set or lift a freeze.`, membership);

  const asked = { user, answeredIn: thread ? undefined : channel };
  const answer = await (command.verb === "freeze"
    ? freeze(slack, repo, { ...(await meantFreeze(slack, repo, command)), ...asked })
    : unfreeze(slack, repo, { ...command, ...asked }));
  if ("refused" in answer) throw new Denied(answer.refused);
  return { ...sentence(answer.done), broadcast: true };
}

async function meantFreeze(slack: SlackServices, repo: RepoConfig, typed: CommandOf<"freeze">) {
  const planned = (await recordsOf(slack.store, repo.id)).flatMap((root) => [
    root,
    ...rootsAt(repo, root.dir),
  ]);
  const narrowest = { ...typed, ...typed.otherReading };
  const isWhole = narrowest.dir === undefined && narrowest.workspace === undefined;
  if (isWhole || planned.some((root) => scopeCovers(narrowest, root))) return narrowest;

  const listed = await slack.asker
    .ask("roots", { repo: repo.id }, { waitMs: ROOTS_WAIT_MS })
    .catch(() => undefined);
  if (!listed)
    return { ...typed, caution: say`The roots could not be listed just now, so check the spelling.` };
  const known = [...planned, ...listed.roots];
  // A reason's last words are a flag only if they name a workspace that is there.
  const command = known.some((root) => scopeCovers(narrowest, root)) ? narrowest : typed;
  return { ...command, caution: checkScope(repo, command, known) };
}

/** A freeze on a mistyped name would protect nothing. Only a glob may stand for roots that are yet to come. */
function checkScope(repo: RepoConfig, scope: FreezeScope, known: RootName[]): Phrase | undefined {
  const { dir, workspace } = scope;
  if (known.some((root) => scopeCovers(scope, root))) return undefined;
  const workspaces = known.filter((root) => scopeCovers({ dir }, root)).map((root) => root.workspace);
  if (workspace && workspaces.length > 0)
    throw new Refusal(
      `Nothing was frozen: no workspace ${workspace} is known there.${didYouMean(workspace, workspaces)} Without -w, all are frozen.`,
    );
  if (dir === undefined || isGlob(dir))
    return say`It matches no root yet, so it holds only for roots that are added later.`;
  const folders = known.flatMap((root) =>
    root.dir.split("/").map((_, at, all) => all.slice(0, at + 1).join("/")),
  );
  throw new Refusal(
    `Nothing was frozen: ${repo.name} has no root in ${dir}.${didYouMean(dir, [...new Set(folders)])} For roots that are yet to come, write ${dir}/**. The reason goes after --for or --until.`,
  );
}
