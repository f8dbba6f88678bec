import { coversDir, rootsAt } from "../../config/rules.ts";
import type { RepoConfig } from "../../config/schema.ts";
import { DEFAULT_WORKSPACE, rootLabel, type RootName } from "../../runs/names.ts";
import { bold, code, listOf, moment, say } from "../../runs/phrase.ts";
import type { RootRecord } from "../../runs/root-record.ts";
import { HISTORY_LENGTH, readHistory, type AuditEntry } from "../../store/audit.ts";
import { historyOfAddress, historySince, type Scope } from "../../store/history-search.ts";
import { findState, readLocks, recordsOf } from "../../store/states.ts";
import type { Store } from "../../store/store.ts";
import { didYouMean } from "../../support/nearest.ts";
import { listing } from "../messages/answers.ts";
import { joined, sentence, type Message } from "../messages/blocks.ts";
import { addressHistory, EXPORT_HINT, historyLine, MOST_ENTRIES } from "../messages/history.ts";
import type { SlackServices } from "../services.ts";
import type { CommandOf } from "./queries.ts";

/** As in other commands, a folder or a glob stands for all its roots. */
export async function history(
  { store, redactor }: SlackServices,
  repo: RepoConfig,
  { dir, workspace, address, since }: CommandOf<"history">,
): Promise<Message> {
  const [latest, records, locks] = await Promise.all([
    readHistory(store, repo.id),
    recordsOf(store, repo.id),
    readLocks(store, repo),
  ]);
  const known = [...new Set([...records, ...locks, ...latest].flatMap((root) => root.dir ?? []))];
  const isWhole = !dir || (dir === "." && !known.includes("."));
  const isCovered = (other: string | undefined) =>
    isWhole || other === dir || (other !== undefined && coversDir(other, [dir]));
  const isAsked = (root: Partial<RootName>) =>
    isCovered(root.dir) && (!workspace || (root.workspace ?? workspace) === workspace);
  const stateOf = await statesOf(store, records);
  const asked = new Set(records.filter(isAsked).map(stateOf));
  const scope: Scope = {
    repo: repo.id,
    covers: (root) => isAsked(root) || asked.has(stateOf(root)),
    stateOf,
  };
  const footerOf = (entries: AuditEntry[]) => {
    const others = [...new Set(entries.filter((entry) => !isAsked(entry)).map(labelOf))];
    const included = say`This includes ${listOf(others.map(code))}, whose state has the same address or lineage.`;
    return joined([others.length > 0 && included, EXPORT_HINT], " ");
  };
  const covered = known.filter(isCovered);
  const workspaces = [
    ...covered.flatMap((one) => rootsAt(repo, one)),
    ...records.filter((root) => covered.includes(root.dir)),
  ].map((root) => root.workspace);

  const name = code([repo.name, dir, workspace && `-w ${workspace}`].filter(Boolean).join(" "));
  const period = since === undefined ? [] : say` since ${moment(since)}`;
  // A lock on every workspace would otherwise pass for the history of a mistyped one.
  const unknownWorkspace = (entries: { workspace?: string }[]) =>
    workspace &&
    workspaces.length > 0 &&
    ![...workspaces, ...entries.map((entry) => entry.workspace)].includes(workspace)
      ? sentence(say`No workspace ${code(workspace)} is known there.${didYouMean(workspace, workspaces)}`)
      : undefined;
  const isUnknownDir = !isWhole && covered.length === 0;
  const nearest = isUnknownDir ? didYouMean(dir, known) : "";
  // The whole answer is masked too, but by then a secret may be cut short or escaped.
  const masked = ({ reason, requestReason, title, ...entry }: AuditEntry) => ({
    ...entry,
    ...redactor.scrubAll({ reason, requestReason, title }),
  });

  if (address) {
    const found = await historyOfAddress(store, scope, { address, since, most: MOST_ENTRIES });
    const hint = isUnknownDir ? say` No root is known at ${code(dir)}.${nearest}` : [];
    const entries = found.applies.map(({ entry }) => entry);
    const applies = found.applies.map((apply) => ({ ...apply, entry: masked(apply.entry) }));
    return (
      unknownWorkspace(entries) ??
      addressHistory(address, say`${name}${period}`, { ...found, applies }, { hint, next: footerOf(entries) })
    );
  }

  const listed = async () => {
    const sharing = records.filter(scope.covers).map((root) => root.dir);
    const dirs = [...new Set([...(isWhole ? [] : [dir]), ...covered, ...sharing])];
    const lists =
      isWhole && !workspace
        ? [latest]
        : await Promise.all(dirs.map((one) => readHistory(store, repo.id, one)));
    const entries = lists
      .flat()
      .filter(scope.covers)
      .toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at));
    return { entries, total: entries.length, isCut: lists.some((list) => list.length >= HISTORY_LENGTH) };
  };
  const { entries, total, isCut } =
    since === undefined
      ? await listed()
      : { ...(await historySince(store, scope, since, MOST_ENTRIES)), isCut: false };
  const mistyped = unknownWorkspace(entries);
  if (mistyped) return mistyped;
  if (entries.length > 0) {
    const title = say`${bold("History")} of ${name}${period}, newest first`;
    return listing(title, entries.map(masked).map(historyLine), { next: footerOf(entries), total });
  }
  if (isCut)
    return sentence(
      say`${name} is not among the latest ${HISTORY_LENGTH} entries of its folder. ${code("--since DATE")} looks further back.`,
    );
  const mayBeAddress = isUnknownDir && /^[^/]+\.[^/]/.test(dir);
  const hint = mayBeAddress ? say` For a resource, write ${code(`--address ${dir}`)}.` : nearest;
  return sentence(
    say`Nothing has been applied to ${name} through tfchat${since === undefined ? " yet" : period}.${hint}`,
  );
}

function labelOf({ dir = "**", workspace = DEFAULT_WORKSPACE }: Partial<RootName>): string {
  return rootLabel({ dir, workspace });
}

/** A folder that moves keeps its state's address or, if the state moves with it, its lineage. */
async function statesOf(store: Store, records: RootRecord[]): Promise<Scope["stateOf"]> {
  const reader = store.reader();
  const pairs = records.map(async (record) => {
    const key = record.resourcesAt ?? record.stateKey;
    const state = key ? await findState(reader, key) : undefined;
    return [rootLabel(record), state?.lineage ?? key] as const;
  });
  const states = new Map(await Promise.all(pairs));
  return (root) => states.get(labelOf(root)) ?? labelOf(root);
}
