import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { plannersIn } from "../../config/people.ts";
import { rootsAt, rulesFor } from "../../config/rules.ts";
import { rootIn, type Layout } from "../../discovery/layout.ts";
import { LOCK_FILE } from "../../discovery/names.ts";
import { providerName } from "../../discovery/version-changes.ts";
import { commitFiles } from "../../git/push.ts";
import type { Tree } from "../../git/tree.ts";
import { groupBy } from "../../review/groups.ts";
import { rootLabel, type RootName } from "../../runs/names.ts";
import { whyNotPlanner } from "../../runs/people.ts";
import { code, counted, listOf, plainText, say, type Phrase } from "../../runs/phrase.ts";
import { retirementOf, sparesRetired } from "../../runs/retirement.ts";
import { readRecord, stateOfRoot } from "../../store/states.ts";
import { knownGroups } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { parseLockFile, type LockedProvider } from "../../terraform/providers/lock-file.ts";
import { renewLockFile } from "../../terraform/providers/renew-lock-file.ts";
import { explain } from "../explain.ts";
import { followed } from "../fixes/module-source.ts";
import { withRoot } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { selectRoots, type Selected } from "../start/select-roots.ts";
import { editCode, lacking, type Asked, type Author, type Writing } from "./author.ts";

const MOST_NAMED = 8;
const MOST_CAUSES = 4;
const LONGEST_CAUSE = 400;

type Upgrade = Asked<"upgrade">;

interface Upgrading extends Writing<"upgrade"> {
  /** The branch merged onto the default branch, which is what gets planned. */
  layout: Layout;
  /** The branch alone, which is what gets the commit. */
  branch: Tree;
  startedAt: number;
}

/** One lock file, by its own path, with the folders that have it or link to it. */
interface LockFile {
  path: string;
  dirs: string[];
}

interface Renewed extends LockFile {
  text: string;
  changes: Phrase[];
}

export const UPGRADE: Author<"upgrade"> = {
  async roots(worker, asked) {
    return (await chosenRoots(worker, asked)).map(({ dir, workspace }) => ({ dir, workspace }));
  },

  async write(worker, writing) {
    const { repo, source, signal } = writing;
    const retired = await retiredAmong(worker, writing);
    const roots = writing.roots.filter((root) => !retired.includes(rootLabel(root)));
    const mirror = worker.repositories.mirror(repo);
    const layout = await worker.repositories.layout(repo, source.base, source.head);
    const branch = await mirror.tree(source.head, source.base);
    const upgrading = { ...writing, roots, layout, branch, startedAt: Date.now() };

    const renewed: Renewed[] = [];
    const current: string[] = [];
    const failures: { dirs: string[]; error: Refusal }[] = [];
    for (const file of await lockFilesOf(upgrading)) {
      signal.throwIfAborted();
      try {
        const result = await renew(worker, upgrading, file);
        if (result) renewed.push(result);
        else current.push(...file.dirs);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        failures.push({ dirs: file.dirs.filter((dir) => roots.some((root) => root.dir === dir)), error });
      }
    }

    const failed = describeFailures(upgrading, failures);
    const upToDate = current.length > 0 ? say`Nothing to upgrade in ${names(current)}.` : [];
    const spared = retired.length > 0 ? say`Retired, and upgraded only when named: ${names(retired)}.` : [];
    if (renewed.length === 0) {
      const [only, another] = failures;
      if (only && !another && current.length === 0) throw only.error;
      if (only) throw new Refusal(plainText(inLines([failed, upToDate, spared])));
      const nothing =
        current.length === 0
          ? say`There is no root to upgrade.`
          : say`${upToDate} No newer provider fits the constraints, and no checksum is missing.`;
      return { nothing: inLines([nothing, spared]) };
    }

    const dirs = renewed.flatMap((file) => file.dirs);
    const planned = roots.filter(({ dir }) => dirs.includes(dir));
    const served = dirs.flatMap((dir) => rootsAt(repo, dir));
    const unplanned = served.map(rootLabel).filter((label) => !planned.map(rootLabel).includes(label));
    const changes = describeChanges(renewed);
    const message = `Upgrade providers in ${dirs.length === 1 ? dirs[0] : counted(dirs.length, "root")}\n\n${changes.map(plainText).join("\n")}`;
    const files = Object.fromEntries(renewed.map(({ path, text }) => [path, text]));
    const more = changes.length > MOST_NAMED ? say`… and ${changes.length - MOST_NAMED} more.` : [];
    return {
      commit: await commitFiles(mirror, {
        parent: source.head,
        files,
        message: writing.redactor.scrub(message),
      }),
      roots: planned,
      summary: inLines([
        say`The commit renews ${counted(renewed.length, "lock file")}:`,
        ...changes.slice(0, MOST_NAMED).map((change) => say`• ${change}`),
        more,
        upToDate,
      ]),
      caution: inLines([
        failed,
        spared,
        unplanned.length > 0 ? say`⚠️ The lock file also serves ${names(unplanned)}, not planned here.` : [],
      ]),
      whyNotPushed: lacking(repo, served, "push_fixes") ?? (await whyNotTheirs(worker, writing, served)),
    };
  },
};

async function chosenRoots(worker: WorkerServices, { repo, run, source }: Upgrade): Promise<Selected[]> {
  const { roots } = await selectRoots(worker, repo, run, source);
  if (roots.length > 0) return roots;
  // A branch that was made for the upgrade affects no root yet.
  return (await selectRoots(worker, repo, { ...run, request: { ...run.request, all: true } }, source)).roots;
}

/** By their labels. A new lock file would single them out, and their plans would make everything again. */
async function retiredAmong(worker: WorkerServices, asked: Upgrade): Promise<string[]> {
  const { store } = worker;
  const labels: string[] = [];
  for (const root of await chosenRoots(worker, asked)) {
    if (!sparesRetired(asked.run, root)) continue;
    const record = await readRecord(store, asked.repo.id, root);
    if (retirementOf(record, await stateOfRoot(store, record))) labels.push(rootLabel(root));
  }
  return labels;
}

/** -w does not keep a lock file from its folder's other workspaces. */
async function whyNotTheirs(
  { store }: WorkerServices,
  { repo, run: { requester } }: Upgrade,
  served: RootName[],
): Promise<Phrase | undefined> {
  const groups = await knownGroups(store, plannersIn(repo));
  for (const root of served) {
    const refusal = requester && whyNotPlanner(rulesFor(repo, root), requester, groups);
    if (refusal) return say`the lock file also serves ${code(rootLabel(root))}. ${refusal}`;
  }
  return undefined;
}

async function lockFilesOf({ layout, roots }: Upgrading): Promise<LockFile[]> {
  const located = await Promise.all(
    layout.roots.map(async ({ dir }) => ({
      dir,
      path: await followed(layout.tree, posix.join(dir, LOCK_FILE)),
    })),
  );
  return [...groupBy(located, ({ path }) => path)]
    .map(([path, users]) => ({ path, dirs: users.map(({ dir }) => dir) }))
    .filter(({ dirs }) => roots.some(({ dir }) => dirs.includes(dir)));
}

/** Undefined if it is as new as it can be. */
async function renew(
  worker: WorkerServices,
  upgrading: Upgrading,
  file: LockFile,
): Promise<Renewed | undefined> {
  const { layout, roots } = upgrading;
  const chosen = file.dirs.flatMap((dir) => roots.find((root) => root.dir === dir) ?? []);
  refuseUnwritable(upgrading, file, chosen);
  const committed = (await layout.tree.read([file.path])).get(file.path);
  const before = await parseLockFile(committed);
  const texts = new Set<string | undefined>();
  for (const root of chosen) texts.add(await renewedIn(worker, upgrading, root, file, before));
  // With its last provider gone, the engines leave only the file's opening comment.
  const [text = committed?.replace(/(?:\r?\n)?^provider [^]*/m, "")] = texts;
  if (texts.size > 1)
    throw new Refusal(
      `These roots share ${file.path}, but differ in their providers or constraints. Give each a lock file of its own.`,
    );
  if (text === undefined) return undefined;
  if (
    committed === undefined &&
    chosen.every((root) => rulesFor(upgrading.repo, root).checks.lock_file === "off")
  )
    throw new Refusal("It has no lock file, and gets none while its lock_file check is off.");

  const changes = changesBetween(before, await parseLockFile(text));
  if (changes.length === 0) return undefined;
  return { ...file, changes, text: committed?.includes("\r\n") ? text.replaceAll(/\r?\n/g, "\r\n") : text };
}

function refuseUnwritable(
  { repo, source, layout, branch }: Upgrading,
  { path, dirs }: LockFile,
  chosen: RootName[],
) {
  const others = dirs.filter((dir) => !chosen.some((root) => root.dir === dir));
  if (others.length > 0)
    throw new Refusal(
      `Its lock file, ${path}, also serves ${plainText(names(others))}. Upgrade them together.`,
    );
  const { tree } = layout;
  if (path.startsWith("../") || tree.partOf(path) !== tree.top || tree.entries.get(path)?.lfs)
    throw new Refusal(`${path} is in a submodule, in Git LFS or outside the repository. Upgrade it by hand.`);
  const definitions = dirs.flatMap((dir) => rootsAt(repo, dir)).flatMap((root) => rootIn(layout, root) ?? []);
  if (definitions.some(({ stackDir }) => stackDir !== undefined))
    throw new Refusal("A Terragrunt stack generates its folder, so no lock file can be committed there.");
  if (new Set(definitions.map(({ engine }) => engine)).size > 1)
    throw new Refusal(`Both Terraform and OpenTofu use ${path}, and they lock from different registries.`);
  const isOnBranch = (dir: string) => [...branch.entries.keys()].some((file) => posix.dirname(file) === dir);
  if (branch.entries.get(path)?.oid !== tree.entries.get(path)?.oid || !dirs.every(isOnBranch))
    throw new Refusal(
      `The root or its lock file has changed on ${source.defaultBranch}. Merge that into the branch, and upgrade again.`,
    );
}

/** All workspaces of a folder have the one lock file, so it needs the platforms of each. */
function renewedIn(
  worker: WorkerServices,
  upgrading: Upgrading,
  root: RootName,
  { dirs }: LockFile,
  committed: LockedProvider[],
): Promise<string | undefined> {
  const { repo, redactor, signal, startedAt } = upgrading;
  const platforms = dirs.flatMap((dir) => rootsAt(repo, dir)).flatMap((one) => rulesFor(repo, one).platforms);
  // With its backend, since resources that are only in the state need providers too.
  const opening = { phase: "plan", scratch: true, upgradesSince: startedAt, redactor, signal } as const;
  return withRoot(worker, editCode(upgrading, root), opening, ({ folder }) =>
    renewLockFile(folder, committed, platforms),
  );
}

function changesBetween(before: LockedProvider[], after: LockedProvider[]): Phrase[] {
  const nameOf = ({ address }: LockedProvider) => providerName(address);
  const dropped = before.filter((old) => !after.some((one) => nameOf(one) === nameOf(old)));
  const changed = after.flatMap((one): Phrase[] => {
    const name = code(nameOf(one));
    const old =
      before.find(({ address }) => address === one.address) ??
      before.find((it) => nameOf(it) === nameOf(one));
    if (!old) return [say`${name} is now locked, at ${one.version}`];
    if (old.version !== one.version) return [say`${name} ${old.version} → ${one.version}`];
    if (old.address !== one.address)
      return [say`${name} stays at ${one.version}, now as ${code(one.address)}`];
    const isSame = isDeepStrictEqual(new Set(old.hashes), new Set(one.hashes));
    return isSame ? [] : [say`${name} stays at ${one.version}, with more checksums`];
  });
  return [...changed, ...dropped.map((old) => say`${code(nameOf(old))} is no longer needed`)];
}

/** Each change once, with the folders that have it. */
function describeChanges(renewed: Renewed[]): Phrase[] {
  const all = renewed.flatMap(({ dirs, changes }) => changes.map((change) => ({ dirs, change })));
  return [...groupBy(all, ({ change }) => plainText(change)).values()].map(
    (same) => say`${same[0]?.change ?? []} in ${names(same.flatMap(({ dirs }) => dirs))}`,
  );
}

function describeFailures({ redactor }: Upgrading, failures: { dirs: string[]; error: Refusal }[]): Phrase {
  const causeOf = ({ error: refusal }: (typeof failures)[number]) => {
    const { why, error = plainText(why) } = explain(refusal, redactor);
    const cause = error.replaceAll(/\s+/g, " ");
    return cause.length > LONGEST_CAUSE ? `${cause.slice(0, LONGEST_CAUSE)}…` : cause;
  };
  const groups = [...groupBy(failures, causeOf)].map(([cause, same]) => ({
    cause,
    dirs: same.flatMap(({ dirs }) => dirs),
  }));
  const rest = groups.slice(MOST_CAUSES).flatMap(({ dirs }) => dirs);
  return inLines([
    ...groups.slice(0, MOST_CAUSES).map(({ cause, dirs }) => say`⚠️ Not upgraded: ${names(dirs)}. ${cause}`),
    rest.length > 0 ? say`⚠️ Not upgraded: ${names(rest)}. Upgrade each alone to see why.` : [],
  ]);
}

function names(dirs: string[]): Phrase {
  return listOf(dirs.map(code), MOST_NAMED);
}

function inLines(phrases: Phrase[]): Phrase {
  return phrases
    .filter((one) => one.length > 0)
    .flatMap((one, index) => (index === 0 ? one : ["\n", ...one]));
}
