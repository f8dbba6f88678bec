import { constants } from "node:fs";
import { copyFile, mkdir, mkdtemp, writeFile } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Step } from "../../config/steps.ts";
import type { Mirror } from "../../git/mirror.ts";
import { counted } from "../../runs/phrase.ts";
import type { Source } from "../../runs/run.ts";
import { hasFailed, type StepPhase, type StepResult } from "../../runs/steps.ts";
import { Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import { MINUTE_MS } from "../../support/time.ts";
import { entryAt, makeFolderAt, readTextAt, removeTree } from "../../terraform/files/job-files.ts";
import type { Finished } from "../../terraform/sandbox/sandbox.ts";
import type { StepSite } from "../../terraform/step-site.ts";
import { checkOutBase } from "./base-dir.ts";
import { readInfracost } from "./infracost.ts";
import { readSarif } from "./sarif.ts";
import { readVariables, type StepVariables } from "./variables.ts";

/** Linux starts no program with a variable of over 128 kB. */
const MOST_VARIABLE_BYTES = 100_000;
const READERS = { sarif: readSarif, infracost: readInfracost };

/** What the steps are told of their root. */
export interface StepSubject {
  repo: string;
  workspace: string;
  branch: string;
  head: string;
  base: string;
  pull?: Source["pull"];
  mirror: Mirror;
  redactor: Redactor;
}

/** Neither scrubbed nor cut short: a later step, or the plan, may yet reveal a secret. */
export interface StepOutcome extends Omit<StepResult, "lines" | "cut"> {
  /** Of a report that could be read. */
  findings?: string[];
  output: string;
}

type Verdict = Pick<StepOutcome, "status" | "summary" | "findings" | "output">;

/** Runs one phase's steps in order. A blocking failure ends a phase that prepares something, but no other. */
export async function runSteps(
  steps: Step[],
  phase: StepPhase,
  site: StepSite,
  subject: StepSubject,
): Promise<StepOutcome[]> {
  const outcomes: StepOutcome[] = [];
  for (const step of steps) {
    const verdict = await runStep(step, phase, site, subject).catch((error: unknown): Verdict => {
      site.signal.throwIfAborted();
      if (!(error instanceof Refusal)) throw error;
      return { status: "error", summary: error.message, output: "" };
    });
    const blocks = step.level === "block" && hasFailed(verdict) && phase !== "after_apply";
    outcomes.push({ name: step.name, phase, blocks, ...verdict });
    if (blocks && phase !== "after_plan") break;
  }
  return outcomes;
}

async function runStep(step: Step, phase: StepPhase, site: StepSite, subject: StepSubject): Promise<Verdict> {
  const { folder, sandbox } = site;
  const [file = "", ...args] = step.run;
  // Each step gets these afresh: without a sandbox, nothing stops the one before from writing to them.
  const baseDir = await checkOutBase(subject.mirror, subject.base, folder);
  const own = await mkdtemp(join(folder.job, "step-"));
  try {
    const [writable, planJson] = [join(own, "out"), join(own, "plan.json")];
    await mkdir(writable);
    await writeFile(join(writable, "env"), "", { mode: 0o600 });
    // Scanners go by the name's ending.
    if (site.planJson) await copyFile(site.planJson, planJson, constants.COPYFILE_FICLONE);
    await makeFolderAt(folder.tree, site.dir);
    const env = {
      TFCHAT_REPO: subject.repo,
      TFCHAT_DIR: site.dir,
      TFCHAT_WORKSPACE: subject.workspace,
      TFCHAT_BRANCH: subject.branch,
      TFCHAT_HEAD: subject.head,
      TFCHAT_PULL: String(subject.pull?.number ?? ""),
      TFCHAT_PULL_URL: subject.pull?.url ?? "",
      TFCHAT_PULL_AUTHOR: subject.pull?.author ?? "",
      TFCHAT_BASE_DIR: baseDir,
      TFCHAT_ENV: join(writable, "env"),
      TFCHAT_ENGINE: site.engine,
      TF_WORKSPACE: site.terraformWorkspace,
      // A relative folder would let a file of the branch stand in for the step's program.
      PATH: sandbox.env.PATH?.split(delimiter).filter(isAbsolute).join(delimiter) || "/usr/bin:/bin",
      ...(site.planJson && { TFCHAT_PLAN_JSON: planJson }),
    };
    const cwd = join(folder.tree, site.dir);
    const finished = await sandbox.runFor(step.timeout_minutes * MINUTE_MS, {
      file,
      args,
      cwd,
      env,
      readable: [baseDir, planJson],
      writable: [writable],
    });
    const { variables, secrets, problem } = await variablesIn(writable, phase);
    subject.redactor.add(secrets);
    const verdict = verdictOf(step, finished);
    // Its output may hold values that were never read, and so cannot be scrubbed.
    if (problem)
      return { status: "error", summary: problem, output: secrets.length > 0 ? outputOf(finished) : "" };
    if (!hasFailed(verdict)) sandbox.setVariables(variables);
    return verdict;
  } finally {
    await removeTree(own);
  }
}

async function variablesIn(dir: string, phase: StepPhase): Promise<StepVariables> {
  const entry = await entryAt(dir, "env");
  if (!entry) return readVariables("", phase);
  const text =
    entry.size > MOST_VARIABLE_BYTES ? undefined : await readTextAt(dir, "env").catch(() => undefined);
  return text === undefined
    ? { variables: {}, secrets: [], problem: "its TFCHAT_ENV must be a readable file of at most 100 kB" }
    : readVariables(text, phase);
}

function verdictOf(step: Step, finished: Finished & { timedOut: boolean }): Verdict {
  const { code, stdout, stderr, timedOut } = finished;
  const output = outputOf(finished);
  if (timedOut) {
    const summary = `it timed out after ${counted(step.timeout_minutes, "minute")} (timeout_minutes)`;
    return { status: "error", summary, output };
  }
  if (code === 126 || code === 127 || (code !== 0 && stderr.startsWith("bwrap: ")))
    return { status: "error", summary: "a program is missing on the worker, or cannot be started", output };
  const exit = code === 0 ? undefined : `exit status ${code}`;
  if (step.report === "text") return { status: exit ? "failed" : "passed", summary: exit, output };
  try {
    const { status, summary, lines } = READERS[step.report](stdout);
    const read = { findings: lines, output: outputOf({ stdout: "", stderr }) };
    return exit && status !== "failed"
      ? { ...read, status: "failed", summary: `${summary}, ${exit}` }
      : { ...read, status, summary };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { status: "error", summary: exit ? `${error.message} (${exit})` : error.message, output };
  }
}

function outputOf({ stdout, stderr }: Omit<Finished, "code">): string {
  return [stdout, stderr]
    .map((text) => stripVTControlCharacters(text).replaceAll(/\r\n?/g, "\n").trimEnd())
    .filter(Boolean)
    .join("\n");
}
