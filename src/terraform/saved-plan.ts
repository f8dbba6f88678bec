import { createReadStream, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { editAsPlanJson, type PlannedEdit } from "../review/state-edit.ts";
import { noteGarbage } from "../support/garbage.ts";
import { stringifyJson } from "../support/json.ts";
import { makeBundle, packBundle, planJsonIn, type BundleFiles } from "./bundle.ts";
import { entryAt, readBytesAt } from "./files/job-files.ts";
import { streamHolds } from "./files/packed-files.ts";
import type { InitRecord } from "./init/init-record.ts";
import { showPlan } from "./schemas/show-plan.ts";
import { MEGABYTE, pastLimit } from "./size-limits.ts";
import { savedEdit } from "./state/state-edit.ts";
import { refuseSplitVariables } from "./terragrunt/plan.ts";
import type { Unit } from "./unit.ts";

interface Origin {
  unit: Unit;
  init: InitRecord;
  /** Links in the checkout to other roots' states, which an apply makes again. */
  leaveOut: Set<string>;
}

interface Shown {
  path: string;
  holdsClonePath: boolean;
}

/** A plan or a state edit that a job has made. Its paths are valid until the folder's next plan, or its release. */
export class SavedPlan {
  readonly path: string;
  readonly #origin: Origin;
  readonly #show: (onStart: () => void) => Promise<Shown>;
  #showing: { started: Promise<unknown>; shown: Promise<Shown> } | undefined;
  #packed: Promise<BundleFiles> | undefined;

  private constructor(origin: Origin, show: (onStart: () => void) => Promise<Shown>) {
    this.path = origin.unit.context.folder.savedPlan;
    this.#origin = origin;
    this.#show = show;
  }

  /** Copies the engine's file, if it wrote one, out of the job's reach: what is shown is then what is bundled. */
  static async fromFile(
    origin: Origin,
    [base, path]: [string, string],
    { usedOverrides }: { usedOverrides: boolean },
  ): Promise<SavedPlan | undefined> {
    const { folder, limits, clonePath } = origin.unit.context;
    const megabytes = limits.plan_megabytes;
    if (((await entryAt(base, path))?.size ?? 0) > megabytes * MEGABYTE)
      throw pastLimit({ megabytes, key: "plan_megabytes" });
    const plan = await readBytesAt(base, path);
    if (!plan) return undefined;
    writeFileSync(folder.savedPlan, plan, { mode: 0o600 });
    noteGarbage(plan.length);
    return new SavedPlan(origin, async (onStart) => {
      const json = await showPlan(origin.unit, origin.init, { usedOverrides, onStart });
      const holdsClonePath = await streamHolds(createReadStream(json), clonePath.marker);
      if (holdsClonePath) clonePath.keep();
      return { path: json, holdsClonePath };
    });
  }

  static async fromEdit(origin: Origin, edit: PlannedEdit): Promise<SavedPlan> {
    const { folder } = origin.unit.context;
    const path = planJsonIn(folder);
    await writeFile(folder.savedPlan, JSON.stringify(savedEdit(edit)), { mode: 0o600 });
    await writeFile(path, stringifyJson(editAsPlanJson(edit)), { mode: 0o600 });
    return new SavedPlan(origin, () => Promise.resolve({ path, holdsClonePath: false }));
  }

  /** Gives the path of its JSON. */
  async showJson(): Promise<string> {
    return (await this.#startShowing().shown).path;
  }

  /** Sets aside the files that it needs, as they are now. `bundle` does so too, if this has not. */
  packFiles(): Promise<BundleFiles> {
    return (this.#packed ??= this.#pack());
  }

  /** Holds secrets in clear: the caller encrypts it. */
  async bundle(): Promise<Buffer> {
    return makeBundle(this.#origin.unit, await this.packFiles());
  }

  async #pack(): Promise<BundleFiles> {
    const { unit, init, leaveOut } = this.#origin;
    await refuseSplitVariables(unit);
    const { started, shown } = this.#startShowing();
    // Looking through a large checkout would hold up the start of `show`, which it can as well run beside.
    await Promise.race([started, shown]);
    return packBundle(unit, init, { leaveOut, shown: () => shown });
  }

  #startShowing() {
    if (!this.#showing) {
      let onStart!: () => void;
      const started = new Promise<void>((resolve) => (onStart = resolve));
      this.#showing = { started, shown: this.#show(onStart) };
    }
    return this.#showing;
  }
}
