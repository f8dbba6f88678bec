import { formatOutputs } from "../runs/outputs.ts";
import {
  QUESTIONS,
  type Answer,
  type ListedRoot,
  type Question,
  type QuestionName,
  type Reply,
} from "../store/questions.ts";
import { repoOf } from "../store/views.ts";
import { Refusal } from "../support/errors.ts";
import { didYouMean } from "../support/nearest.ts";
import { withRoot } from "./open-root.ts";
import { settleDeletedRoots } from "./orphans/deleted-roots.ts";
import type { WorkerServices } from "./services.ts";
import { settleHolds } from "./holds/settle-holds.ts";
import { pullSnapshot } from "./plan/read-states.ts";
import { resolveSource } from "./start/source.ts";
import { viewState } from "./state-view.ts";

type Answers = {
  [Name in QuestionName]: (worker: WorkerServices, question: Question<Name>) => Promise<Answer<Name>>;
};

const ANSWERS: Answers = {
  async branches(worker, { repo }) {
    return worker.repositories.mirror(repoOf(worker.config, repo)).branches();
  },

  async holds(worker, { repo }) {
    await settleHolds(worker, { repo });
    return null;
  },

  deletedRoots: settleDeletedRoots,

  async roots(worker, question) {
    const repo = repoOf(worker.config, question.repo);
    const { base, head } = await resolveSource(worker, repo, question);
    await settleDeletedRoots(worker, question);
    const listed: ListedRoot[] = [];
    const { variants, skipped } = await worker.repositories.layout(repo, base, head);
    for (const { definition, candidate } of [...variants.values()].flat()) {
      const { dir, kind, engine, version, error } = definition;
      const { workspaces } = candidate.rules;
      const installed = await worker.engines
        .installed(engine, version?.constraint)
        .catch((cause: unknown) => {
          if (cause instanceof Refusal) return cause;
          throw cause;
        });
      const about = {
        engine: kind === "terragrunt" ? `terragrunt, ${engine}` : engine,
        ...(installed instanceof Refusal
          ? { version: "unknown", error: error ?? installed.message }
          : {
              version: installed?.version ?? `${version?.constraint ?? "latest"} (not installed yet)`,
              error,
            }),
      };
      listed.push(...workspaces.map((workspace) => ({ dir, workspace, ...about })));
    }
    return { roots: listed, skipped };
  },

  state: (worker, question) => pullSnapshot(worker, question, worker.stopping),

  stateView: viewState,

  async outputs(worker, question) {
    const repo = repoOf(worker.config, question.repo);
    const { branch, base } = await resolveSource(worker, repo, {});
    const dirs = (await worker.repositories.layout(repo, base)).roots.map(({ dir }) => dir);
    if (!dirs.includes(question.dir))
      throw new Refusal(
        `${repo.name} has no root ${question.dir} on ${branch}.${didYouMean(question.dir, dirs)}`,
      );

    const redactor = worker.redactor.child();
    const code = { repo, branch, base, head: base, root: question };
    const outputs = await withRoot(
      worker,
      code,
      { phase: "plan", redactor, signal: worker.stopping },
      ({ folder }) => folder.state.outputs(),
    ).catch((error: unknown) => {
      throw error instanceof Refusal ? new Refusal(redactor.scrub(error.message)) : error;
    });
    const { name } = question;
    if (name !== undefined && !Object.hasOwn(outputs, name)) {
      throw new Refusal(
        `${question.dir} has no output ${name}, or it is sensitive and so is never shown.${didYouMean(name, Object.keys(outputs))}`,
      );
    }
    const asked = name === undefined ? outputs : { [name]: outputs[name] };
    return formatOutputs(asked, (text) => redactor.scrub(text));
  },
};

export async function answerQuestion(
  worker: WorkerServices,
  job: { name: string; data: unknown },
): Promise<Reply> {
  const name = job.name as QuestionName;
  try {
    return { answer: await ANSWERS[name](worker, QUESTIONS[name].question.parse(job.data) as never) };
  } catch (error) {
    if (error instanceof Refusal) return { refusal: worker.redactor.scrub(error.message) };
    throw error;
  }
}
