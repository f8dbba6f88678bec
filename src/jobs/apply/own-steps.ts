// The operator's before_apply and after_apply steps.
import { showSteps } from "../../checks/steps/outcomes.ts";
import { runSteps } from "../../checks/steps/run-steps.ts";
import type { RootId } from "../../runs/names.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { withNote, type Note, type RunRoot } from "../../runs/root.ts";
import { blockingSteps, hasFailed, stepHeadline, stepNames, type StepResult } from "../../runs/steps.ts";
import { whileLeased, type Lease } from "../../store/leases.ts";
import { saveText } from "../../store/plans.ts";
import { changeRoot } from "../../store/runs.ts";
import type { Store } from "../../store/store.ts";
import { repoOf } from "../../store/views.ts";
import { messageOf } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import type { RunningApply } from "../../terraform/apply/running-apply.ts";
import type { Run } from "../../runs/run.ts";
import { stepSubject, withFolder, type Opening, type RootCode } from "../open-root.ts";
import type { WorkerServices } from "../services.ts";
import { NotApplied } from "./not-applied.ts";

type Shown = ReturnType<typeof showSteps>;

/**
 * Runs in a copy of the plan's folder that is then thrown away, so only the steps' variables reach the apply.
 * That copy needs no init, which lets a step fetch the credentials that init wants. The steps get the default
 * branch at `base`, which may be later than the plan's.
 */
export async function beforeApply(
  worker: WorkerServices,
  lease: Lease,
  rootCode: RootCode,
  opening: Opening,
  base: string,
): Promise<{ results: StepResult[]; variables: Record<string, string> }> {
  const steps = opening.steps?.before_apply ?? [];
  if (steps.length === 0) return { results: [], variables: {} };
  const { redactor } = opening;
  const { shown, variables } = await withFolder(
    worker,
    rootCode,
    { ...opening, scratch: true },
    async ({ folder }) => {
      const site = await folder.unpackPlan();
      const subject = stepSubject(worker, { ...rootCode, base }, redactor);
      const outcomes = await runSteps(steps, "before_apply", site, subject);
      return { shown: showSteps(outcomes, redactor), variables: site.sandbox.variables };
    },
  );
  const note = await noteOf(worker.store, say`Before the apply:`, shown);
  const [refusal] = blockingSteps(shown.results);
  if (refusal) {
    const verb = refusal.status === "error" ? "could not run" : "refused it";
    const said = [refusal.summary, refusal.lines.join(" · ")].filter(Boolean).join(": ");
    const why = say`The step ${code(refusal.name)} ${verb} (${said}). Press Approve to try again.`;
    throw new NotApplied(why, "refused", note?.attachment);
  }
  if (note) await whileLeased(worker.store, lease, "waiting for lock", (root) => withNote(root, note));
  return { results: shown.results, variables };
}

interface Applied {
  id: string;
  running: RunningApply;
  run: Run;
  redactor: Redactor;
  secretsAreLost?: boolean;
}

/** For a result that is on record, so that nothing here can change it. Returns how to record what the steps did. */
export async function afterApply(
  worker: Pick<WorkerServices, "config" | "store" | "repositories" | "graceOver">,
  root: RunRoot,
  { id, running, run, redactor, secretsAreLost }: Applied,
): Promise<() => Promise<void>> {
  const { store } = worker;
  try {
    const { head } = root.plan!;
    const base = root.apply?.latestBase ?? root.plan!.base;
    const { branch, pull } = run.source!;
    const rootCode = { repo: repoOf(worker.config, run.repo), branch, pull, base, head, root };
    const { steps, site } = running.afterwards(worker.graceOver);
    const outcomes = await runSteps(steps, "after_apply", site, stepSubject(worker, rootCode, redactor));
    const withheld = {
      summary: "its output is withheld, since tfchat could not learn which values are secret",
      findings: [],
      output: "",
    };
    const shown = showSteps(
      secretsAreLost ? outcomes.map((it) => ({ ...it, ...withheld })) : outcomes,
      redactor,
    );
    return async () => {
      const failed = shown.results.filter(hasFailed);
      const lead =
        failed.length > 0
          ? say`The apply succeeded, but ${stepNames(failed)} after it did not:`
          : say`After the apply:`;
      const note = await noteOf(store, lead, shown);
      await recordAfterApply(store, root, id, () => ({ results: shown.results, note }));
    };
  } catch (error) {
    const why = worker.graceOver.aborted
      ? "the bot was shut down"
      : redactor.scrub(messageOf(error)).slice(0, 200);
    return () => giveUpAfterApply(store, root, id, why);
  }
}

/** A step may have done part of its work, so it is never started again. */
export function giveUpAfterApply(store: Store, root: RootId, id: string, why: string): Promise<void> {
  return recordAfterApply(store, root, id, (names) => ({
    results: names.map((name) => {
      const summary = `it may not have finished, since ${why}`;
      return { name, phase: "after_apply", status: "error", blocks: false, summary, lines: [], cut: false };
    }),
    note: {
      text: say`⚠️ The apply succeeded, but ${listOf(names.map((name) => code(name)))} after it may not have finished: ${why}. No step is started twice.`,
    },
  }));
}

function recordAfterApply(
  store: Store,
  rootId: RootId,
  id: string,
  ending: (names: string[]) => { results: StepResult[]; note: Note | undefined },
): Promise<void> {
  return changeRoot(store, rootId, (root) => {
    if (root.status !== "applied" || root.apply.id !== id || !root.apply.awaitedSteps) return root;
    const { results, note } = ending(root.apply.awaitedSteps);
    const apply = {
      ...root.apply,
      awaitedSteps: undefined,
      steps: [...(root.apply.steps ?? []), ...results],
    };
    return note ? withNote({ ...root, apply }, note) : { ...root, apply };
  });
}

/** Steps that pass without a word get no reply. Converge tries again and again, so equal output is one note. */
async function noteOf(store: Store, lead: Phrase, { results, text }: Shown): Promise<Note | undefined> {
  if (text === "" && !results.some(hasFailed)) return undefined;
  return {
    text: say`${lead}${results.flatMap((step) => say`\n${stepHeadline(step)}`)}`,
    attachment: text === "" ? undefined : await saveText(store, text, store.vault.blind(text)),
  };
}
