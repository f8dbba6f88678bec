import { posix } from "node:path";
import { complaintsIn, GeneratedResource } from "../../review/imports/generated-resource.ts";
import { importBlock } from "../../review/imports/import-block.ts";
import type { PlannedImport } from "../../review/imports/planned-import.ts";
import { FULL_PLAN } from "../../runs/operations.ts";
import { Refusal } from "../../support/errors.ts";
import type { Redactor } from "../../support/redact.ts";
import { NO_EXTRA_ARGUMENTS } from "../../terraform/arguments.ts";
import { readTextAt, removeAt, writeFileAt } from "../../terraform/files/job-files.ts";
import { EngineFailure, type RootFolder } from "../../terraform/root-folder.ts";
import { importOffThread } from "../plan/review-thread.ts";

const BLOCK_FILE = "tfchat_import.tf";
const CODE_FILE = "tfchat_generated.tf";
const MOST_ROUNDS = 10;
/** A shorter secret, such as 1 or 80, equals too many harmless values. */
const SHORTEST_COPY = 4;

/** Tries an import in a scratch folder, so that nothing is committed for an object that is not there. */
export class ImportTrial {
  readonly #folder: RootFolder;
  readonly #redactor: Redactor;
  /** Also those too short for the redactor. */
  readonly #secrets = new Set<string>();
  /** By name. They are written before each plan, since a new init puts the folder back. */
  readonly #files = new Map<string, string>();
  readonly #dirs: string[];
  /** Other imports that may be of the same object, and so are planned too. */
  readonly #rivals: string[];
  #isTargeted = true;

  constructor(folder: RootFolder, dir: string, redactor: Redactor, rivals: string[]) {
    this.#rivals = rivals;
    this.#folder = folder;
    this.#redactor = redactor;
    // Terragrunt copies the unit's files to where the engine runs.
    this.#dirs = [...new Set([dir, folder.codePlace.workingDir])];
  }

  learn(secrets: string[], shortest = SHORTEST_COPY): void {
    this.#redactor.add(secrets);
    for (const secret of secrets) if (secret.length >= shortest) this.#secrets.add(secret);
  }

  isSecret = (text: string): boolean => this.#secrets.has(text) || this.#redactor.scrub(text) !== text;

  /** Without a name, it goes into a file of the trial's own. */
  write(text: string, name = BLOCK_FILE): void {
    this.#files.set(name, text);
  }

  /** Undefined if the plan has no such import. */
  async plan(address: string): Promise<PlannedImport | undefined> {
    await this.#plan(address);
    const planned = await importOffThread(await this.#folder.saved.showJson(), address);
    if (planned) this.learn(planned.secrets);
    return planned;
  }

  /** Without an ID, the code has the import block already. */
  async generate(address: string, id: string | undefined, count?: string): Promise<GeneratedResource> {
    if (id !== undefined) this.write(importBlock(address, id));
    // The engine writes the file even when it then rejects what it wrote.
    const failure = await this.#plan(address, CODE_FILE).catch((error: unknown) => {
      if (error instanceof EngineFailure) return error;
      throw error;
    });
    const resource = GeneratedResource.parse((await this.#readCode()) ?? "", address, count);
    if (!resource) throw failure ?? new Refusal(`The engine generated no code for ${address}.`);
    this.#files.delete(BLOCK_FILE);
    await this.#remove(BLOCK_FILE);
    const likely = resource.likelySecrets;
    this.learn(likely, 1);
    resource.withhold((text) => this.isSecret(text) || likely.some((it) => isPartOf(it, text)));
    return resource;
  }

  /** Edits the code until it plans, and has no secret that the plan shows. Gives the failure if that cannot be done. */
  async settle(
    address: string,
    resource: GeneratedResource,
  ): Promise<PlannedImport | EngineFailure | undefined> {
    for (let round = 1; round <= MOST_ROUNDS; round++) {
      this.write(resource.text(), CODE_FILE);
      try {
        const planned = await this.plan(address);
        if (!planned || !(resource.withhold(this.isSecret) || resource.reconcile(planned))) return planned;
      } catch (error) {
        if (!(error instanceof EngineFailure)) throw error;
        const complaints = complaintsIn(error.message, CODE_FILE);
        if (complaints.length === 0) throw error;
        if (round === MOST_ROUNDS || !resource.mend(complaints)) return error;
      }
    }
    throw new Refusal(`The generated code of ${address} still needed edits after ${MOST_ROUNDS} plans.`);
  }

  async formatted(resource: GeneratedResource): Promise<string> {
    const { tree, workingDir } = this.#folder.codePlace;
    await writeFileAt(tree, posix.join(workingDir, CODE_FILE), resource.text());
    const result = await this.#folder.run(this.#folder.engine.path, ["fmt", "-no-color", CODE_FILE], {
      cwd: posix.join(tree, workingDir),
      env: { ...NO_EXTRA_ARGUMENTS, TF_CLI_ARGS_fmt: "" },
    });
    const text = await this.#readCode();
    if (result.code !== 0 || text === undefined) throw new EngineFailure(result);
    return text;
  }

  #readCode(): Promise<string | undefined> {
    const { tree, workingDir } = this.#folder.codePlace;
    return readTextAt(tree, posix.join(workingDir, CODE_FILE));
  }

  async #remove(name: string): Promise<void> {
    for (const dir of this.#dirs) await removeAt(this.#folder.treeDir, posix.join(dir, name));
  }

  async #plan(address: string, generateConfigOut?: string): Promise<undefined> {
    if (generateConfigOut) await this.#remove(generateConfigOut);
    for (const dir of this.#dirs)
      for (const [name, text] of this.#files)
        await writeFileAt(this.#folder.treeDir, posix.join(dir, name), text);
    try {
      await this.#folder.plan({
        ...FULL_PLAN,
        targets: this.#isTargeted ? [address, ...this.#rivals] : [],
        generateConfigOut,
      });
    } catch (error) {
      // Engines refuse a target that leaves out a pending move.
      const needsWhole = error instanceof EngineFailure && /excluded by targeting/.test(error.message);
      if (!needsWhole || !this.#isTargeted) throw error;
      this.#isTargeted = false;
      await this.#plan(address, generateConfigOut);
    }
  }
}

/** A short password is not sought in every text, but only where it is assigned. */
function isPartOf(secret: string, text: string): boolean {
  return ["=", '"', "'", ":", " "].some((before) => text.includes(before + secret));
}
