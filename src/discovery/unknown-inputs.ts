import { stepsBeforePlan } from "../config/steps.ts";
import { hashOf } from "../support/hash.ts";
import type { Candidate } from "./examine.ts";
import type { Folders } from "./folders.ts";
import type { RootDefinition } from "./layout.ts";
import {
  covers,
  isCode,
  isDocumentation,
  isIncidental,
  isSettingsFile,
  isVarFile,
  isWithin,
} from "./names.ts";
import { folderInOwnHistory } from "./possible-folders.ts";

export interface UnknownInputs {
  /** Completes "the root …". */
  why: string;
  /** What it may read besides its own files. */
  files: ReadonlySet<string>;
  /** Of their contents. */
  digest: string;
}

/** Undefined for a root whose code, or whose rule, says all that it reads. */
export function whyInputsUnknown(
  candidate: Candidate,
  sources: Candidate[],
  url: string,
): string | undefined {
  if (candidate.rules.inputs !== undefined) return undefined;
  if (stepsBeforePlan(candidate.rules.steps).length > 0) return "runs steps before its plan";
  const clones = candidate.remoteSources.some((source) => folderInOwnHistory(source, url) !== undefined);
  return (
    [candidate, ...sources].find(({ mayReadAnything }) => mayReadAnything)?.mayReadAnything ??
    (clones ? "takes a source from this repository by git" : undefined)
  );
}

/** All but documentation, CI settings, ignored folders, and the code and settings of roots and modules. */
export function filesThatMayBeRead(
  folders: Folders,
  roots: RootDefinition[],
  ignored: string[],
): Omit<UnknownInputs, "why"> {
  // A var file outside the roots' folders is data, which a program may read too.
  const claimed = new Set(
    roots.flatMap(({ dir, files }) =>
      files.filter((path) => (isVarFile(path) ? isWithin(path, dir) : isSettingsFile(path))),
    ),
  );
  const files = [...folders.tree.entries.keys()].filter(
    (path) =>
      !isCode(path) &&
      !claimed.has(path) &&
      !isIncidental(path) &&
      !isDocumentation(path) &&
      !covers(ignored, path),
  );
  return {
    files: new Set(files),
    digest: hashOf(files.map((path) => `${path}\0${folders.stamp(path)}`).join("\0")),
  };
}
