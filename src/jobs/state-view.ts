// What `/tf state list` and `/tf state show` read.
import type { RepoConfig } from "../config/schema.ts";
import { listed } from "../review/findings.ts";
import { candidatesFor, entriesAt, listLines, partsOf, type StateEntry } from "../review/state-listing.ts";
import { describeObject, likelyRemoteSecrets } from "../review/state-object.ts";
import { liveApply } from "../runs/holds.ts";
import { rootLabel, type RootName } from "../runs/names.ts";
import { plainText } from "../runs/phrase.ts";
import { sharersOf } from "../runs/policy-context.ts";
import { describeGoneRules } from "../runs/retirement.ts";
import type { Sharer, StateRecord } from "../runs/state.ts";
import { goneRulesOn } from "../store/gone-rules.ts";
import { saveText } from "../store/plans.ts";
import type { Answer, Question } from "../store/questions.ts";
import { stateAt } from "../store/state-addresses.ts";
import { readRecord, stateOfRoot } from "../store/states.ts";
import { repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import { didYouMean } from "../support/nearest.ts";
import type { Redactor } from "../support/redact.ts";
import type { RootFolder } from "../terraform/root-folder.ts";
import type { StateFile } from "../terraform/state/state-file.ts";
import { withRoot, type RootCode } from "./open-root.ts";
import { knownCommits, lastLayoutWith } from "./orphans/last-commit.ts";
import { identifyState } from "./plan/identify-state.ts";
import { rulesOnState } from "./plan/shared-state.ts";
import type { WorkerServices } from "./services.ts";
import { resolveSource } from "./start/source.ts";

const MOST_LISTED = 10_000;

type Asked = Question<"stateView">;
type Found = { problem: string } | { text: string; count: number; leftOut?: string[] };

export async function viewState(worker: WorkerServices, asked: Asked): Promise<Answer<"stateView">> {
  const redactor = worker.redactor.child();
  try {
    return await read(worker, asked, redactor);
  } catch (error) {
    throw error instanceof Refusal ? new Refusal(redactor.scrub(error.message)) : error;
  }
}

async function read(worker: WorkerServices, asked: Asked, redactor: Redactor): Promise<Answer<"stateView">> {
  const { store, config, stopping: signal } = worker;
  const { dir, workspace, address, withValues } = asked;
  const repo = repoOf(config, asked.repo);
  const own = { repo: repo.id, dir, workspace };
  const code = await codeWith(worker, repo, { dir, workspace });
  const opening = { phase: "plan", redactor, signal } as const;
  const { state, file, found } = await withRoot(worker, code, opening, async ({ folder, init }) => {
    if (!init.state) throw new Refusal("Terraform did not say where this root keeps its state.");
    const pulled = await folder.state.pull();
    return {
      state: await stateAt(store, init.state, own, { onDefaultBranch: false }),
      file: pulled,
      found: await find(folder, pulled, asked, redactor),
    };
  });

  const gone = withValues && code.root.lastCommit ? await goneRulesOn(store, config, own, state) : [];
  if (gone.length > 0)
    throw new Refusal(
      `${plainText(describeGoneRules(own, gone))} An operator must restore that before its values can be shown.`,
    );
  return {
    sharers: withValues ? await sharersAt(worker, code, state, file.lineage) : [],
    address: address && redactor.scrubAddress(address),
    label: redactor.scrub(state.label),
    serial: file.lineage === undefined ? undefined : file.serial,
    isRetired: state.retired !== undefined,
    isApplying: liveApply(state) !== undefined,
    lastCommit: code.root.lastCommit,
    heldBy: code.heldBy,
    found: "problem" in found ? found : { ...found, text: await saveText(store, found.text) },
  };
}

/** The default branch. A root that it lacks is taken from the branch that applied it, or from before its deletion. */
async function codeWith(
  worker: WorkerServices,
  repo: RepoConfig,
  root: RootName,
): Promise<RootCode & { heldBy?: string }> {
  const { branch, base } = await resolveSource(worker, repo, {});
  const code = { repo, branch, base, head: base, root };
  const { roots, variants } = await worker.repositories.layout(repo, base);
  if (variants.has(root.dir)) return code;

  const record = await readRecord(worker.store, repo.id, root);
  const state = await stateOfRoot(worker.store, record);
  const hold = state?.branchHold?.repo === repo.id ? state.branchHold : undefined;
  if (hold && !record.orphan && (await worker.repositories.mirror(repo).ensure([hold.head])))
    return { ...code, branch: hold.branch, head: hold.head, heldBy: hold.branch };
  const isInside = !/^(\/|\.\.(\/|$))/.test(root.dir);
  const known = knownCommits(record, state);
  const last = isInside ? await lastLayoutWith(worker, repo, { dir: root.dir, base, known }) : undefined;
  if (last) return { ...code, root: { ...root, lastCommit: last.tree.commit } };
  const dirs = roots.map(({ dir }) => dir);
  throw new Refusal(`${repo.name} has no root ${rootLabel(root)} on ${branch}.${didYouMean(root.dir, dirs)}`);
}

/** The other roots whose rules hold for this state, as a plan would find them. */
async function sharersAt(
  worker: WorkerServices,
  code: RootCode,
  state: StateRecord,
  lineage: string | undefined,
): Promise<Sharer[]> {
  const own = { repo: code.repo.id, dir: code.root.dir, workspace: code.root.workspace };
  const { stateKey = state.key } = await readRecord(worker.store, own.repo, own);
  const isNewAddress = code.root.lastCommit !== undefined || (stateKey !== state.key && !state.madeByTfchat);
  const identity = await identifyState(
    worker,
    code,
    { stateKey: state.key, lineage, isNewAddress },
    worker.stopping,
  );
  const { rules, sharedWith } = await rulesOnState(worker, code, state, identity);
  if (rules.conflict) throw new Refusal(rules.conflict);
  return sharersOf(own, state, sharedWith);
}

async function find(
  folder: RootFolder,
  file: StateFile,
  { address, withValues }: Asked,
  redactor: Redactor,
): Promise<Found> {
  const { entries, secrets } = file;
  if (entries.length === 0) return { text: "", count: 0 };
  const matches = entriesAt(entries, address);
  const lines = listLines(matches);
  const isOne = withValues && lines.length === 1;
  // An instance's key may be a copy of a value that only a provider's schema calls sensitive.
  const shown = isOne ? await folder.state.objects() : undefined;
  if (!shown && entries.some((entry) => entry.address.includes('["')))
    await folder.state.learnSchemaSecrets(file);
  const masked = (list: StateEntry[]) => list.map((entry) => redactor.scrubAddress(entry.address));
  const named = redactor.scrubAddress(address ?? "");

  if (lines.length === 0) {
    const candidates = candidatesFor(address ?? "", entries).map((known) => redactor.scrubAddress(known));
    return { problem: `The state has no ${named}.${didYouMean(named, candidates)}` };
  }
  if (shown) {
    const known = [...secrets, ...shown.secrets, ...likelyRemoteSecrets(shown.objects)];
    const described = entriesAt(shown.objects, matches[0]?.address).map((object) =>
      describeObject(object, known, redactor),
    );
    if (described.length === 0) return { problem: "The state changed while it was being read. Try again." };
    const leftOut = [...new Set(described.flatMap((one) => one.leftOut))];
    return { text: described.map(({ text }) => text).join("\n\n"), count: 1, leftOut };
  }
  if (withValues)
    return {
      problem: `${named} has ${lines.length} instances. Name one of them: ${listed([...new Set(masked(matches))])}.`,
    };
  if (lines.length > MOST_LISTED) {
    const parts = partsOf(matches, address).map(
      ([part, count]) => `${redactor.scrubAddress(part)} (${count})`,
    );
    return {
      problem: `That is ${lines.length} instances, and the limit for one list is ${MOST_LISTED}. Name a module, a resource or an instance. The largest parts are ${listed(parts)}.`,
    };
  }
  return { text: lines.map((line) => redactor.scrubAddress(line)).join("\n"), count: lines.length };
}
