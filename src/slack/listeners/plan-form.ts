import type { App, BlockAction, ViewOutput, ViewSubmitAction } from "@slack/bolt";
import type { ModalView } from "@slack/types";
import { LRUCache } from "lru-cache";
import { findRepo } from "../../config/repos.ts";
import type { Latest } from "../../requests/services.ts";
import { code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { oneLine } from "../../runs/why.ts";
import { GIT_WAIT_MS } from "../../store/questions.ts";
import { Refusal } from "../../support/errors.ts";
import type { Intake } from "../intake.ts";
import { option } from "../messages/blocks.ts";
import { planFormSchema, planModal, type PlanForm } from "../messages/modals.ts";
import { hasNote, outOfDate, withNote } from "../messages/open-form.ts";
import type { SlackServices } from "../services.ts";
import { Denied, type Caller } from "./caller.ts";
import { fieldOf, matching, metadataOf } from "./form-values.ts";
import { admitPlanner, requestRun } from "./requests.ts";
import { inTime, openForm, receiveForm, update } from "./submission.ts";
import { reposIn } from "./visible.ts";

const LONGEST_VALUE = 150;

type List = "branch" | "roots";
type Listing = { choices: string[]; failure?: undefined } | { choices?: undefined; failure: Phrase };

/** Lists that came too late for their search. With a slow remote, the next search would miss its own too. */
const lateLists = new LRUCache<string, string[]>({ max: 100, ttl: 30_000 });

function draw(slack: SlackServices, form: PlanForm, roots: string[] = []): ModalView {
  const repos = reposIn(slack, form.channel).map(({ name }) => name);
  return planModal(repos, form, roots);
}

async function listOfChoices(slack: SlackServices, list: List, form: PlanForm): Promise<Listing> {
  try {
    const repo = findRepo(slack.config, form.repo, form.channel).id;
    const wait = { waitMs: GIT_WAIT_MS };
    if (list === "branch") return { choices: await slack.asker.ask("branches", { repo }, wait) };
    const { roots } = await slack.asker.ask("roots", { repo, branch: form.branch }, wait);
    return { choices: [...new Set(roots.map(({ dir }) => dir))] };
  } catch (error) {
    if (error instanceof Refusal) return { failure: [slack.redactor.scrub(error.message)] };
    slack.log.error({ err: error }, "could not list a form's choices");
    return { failure: say`tfchat could not read ${form.repo}. Its log says why.` };
  }
}

/** What the fields hold. Another repository has other branches and roots, so choosing one clears both. */
function enteredIn(view: ViewOutput, drawn: PlanForm): { form: PlanForm; roots: string[] } {
  const repo = fieldOf(view, "repo")?.selected_option?.value ?? drawn.repo;
  if (repo !== drawn.repo)
    return { form: { ...drawn, repo, branch: undefined, revision: drawn.revision + 1 }, roots: [] };
  return {
    form: { ...drawn, branch: fieldOf(view, "branch")?.selected_option?.value },
    roots: fieldOf(view, "roots")?.selected_options?.map(({ value }) => value) ?? [],
  };
}

function lacks({ branch }: PlanForm, roots: string[]): Phrase {
  return say`${branch === undefined ? "The default branch" : code(branch)} has no root ${listOf(roots.map(code))}`;
}

/** Reads the branch that a form has just been drawn with, unless the form has changed again by then. */
async function checkBranch(
  slack: SlackServices,
  shown: { id: string; hash?: string },
  form: PlanForm,
  roots: string[],
): Promise<void> {
  const { choices, failure } = await listOfChoices(slack, "roots", form);
  if (failure) {
    await update(slack, shown, withNote(draw(slack, form, roots), failure));
    return;
  }
  const gone = roots.filter((dir) => !choices.includes(dir));
  if (gone.length === 0) return;
  const kept = roots.filter((dir) => choices.includes(dir));
  const redrawn = draw(slack, { ...form, revision: form.revision + 1 }, kept);
  await update(slack, shown, withNote(redrawn, say`${lacks(form, gone)}, so that choice was dropped.`));
}

/** False when there is no form to open: after a mention, or in a channel without repositories. */
export async function openPlanForm(slack: SlackServices, caller: Caller): Promise<boolean> {
  const { channel, responseUrl, triggerId } = caller;
  const [repo] = reposIn(slack, channel);
  if (!triggerId || !repo) return false;
  const form = { channel, responseUrl, repo: repo.name, revision: 0 };
  const view = await openForm(slack, caller, draw(slack, form));
  if (view?.id) await checkBranch(slack, { id: view.id, hash: view.hash }, form, []);
  return true;
}

async function search(
  slack: SlackServices,
  list: List,
  view: ViewOutput,
  offer: (choices: string[]) => Promise<void>,
): Promise<void> {
  const form = metadataOf(view, planFormSchema);
  if (!form) {
    await offer([]);
    await update(slack, view, outOfDate(view));
    return;
  }
  const key = JSON.stringify([list, form.repo, form.branch]);
  const late = lateLists.get(key);
  if (late) return offer(late);
  const listing = listOfChoices(slack, list, form);
  const prompt = await inTime(listing);
  await offer(prompt?.choices ?? []);
  // An empty list cannot say why it is empty, so the form does.
  if (prompt) {
    if (prompt.failure || hasNote(view)) await update(slack, view, withNote(view, prompt.failure));
    return;
  }
  const slow = say`${form.repo} is slow to answer. Open the list again when this note has gone.`;
  const shown = await update(slack, view, withNote(view, slow));
  const { choices, failure } = await listing;
  lateLists.set(key, choices);
  if (shown) await update(slack, shown, withNote(view, failure));
}

export function listenForPlanForm(app: App, latest: Latest<SlackServices>, intake: Intake): void {
  // A search is not told what the other fields hold, so each choice is copied into the form's metadata.
  app.action<BlockAction>(/^(repo|branch)$/, async ({ ack, body: { view } }) => {
    const slack = latest();
    await ack();
    if (!view) return;
    const drawn = metadataOf(view, planFormSchema);
    if (!drawn) {
      await update(slack, view, outOfDate(view));
      return;
    }
    const { form, roots } = enteredIn(view, drawn);
    const shown = await update(slack, { id: view.id }, draw(slack, form, roots));
    if (shown) await checkBranch(slack, shown, form, roots);
  });

  for (const list of ["branch", "roots"] as const) {
    app.options(list, ({ ack, body }) =>
      search(latest(), list, body.view as ViewOutput, (choices) => {
        const options = choices.filter(({ length }) => length <= LONGEST_VALUE).map((value) => option(value));
        return ack({ options: matching(options, body.value) });
      }),
    );
  }

  app.view<ViewSubmitAction>("plan", (submitted) => receiveForm(latest(), intake, submitted, planFormSchema));
}

export async function submitPlanForm(
  slack: SlackServices,
  caller: Caller,
  view: ViewOutput,
): Promise<undefined> {
  const { form, roots } = enteredIn(view, planFormSchema.parse(JSON.parse(view.private_metadata)));
  const repo = findRepo(slack.config, form.repo, form.channel);
  await admitPlanner(slack, repo, caller);
  const { choices, failure } = await listOfChoices(slack, "roots", form);
  if (failure) throw new Denied(failure);
  const gone = roots.filter((dir) => !choices.includes(dir));
  if (gone.length > 0) throw new Denied(say`${lacks(form, gone)}.`);
  const reason = oneLine(fieldOf(view, "reason")?.value ?? "") || undefined;
  return requestRun(slack, caller, repo, "plan", { branch: form.branch, dirs: roots, reason });
}
