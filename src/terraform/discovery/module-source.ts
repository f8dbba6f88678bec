import { posix } from "node:path";
import type { Reader } from "./reader.ts";
import { displayed, fromDir, isKnown } from "./values.ts";

export interface ExternalModule {
  address: string;
  source: string;
  version?: string;
  file: string;
  pinned: boolean;
}

const EXACT_VERSION = /^\s*=?\s*v?\d+(\.\d+){0,2}([-+][\w.+-]+)?\s*$/;
// Only the remote knows a tag from a branch, so the name decides: a commit, or a release such as network/v1.2.0.
const FIXED_REF =
  /^[0-9a-f]{7,64}$|^(refs\/)?tags\/|^v\d+\.\d+$|^(?!(release|hotfix|feature|fix)[/-])(.*[/_-])?v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/;
const VERSIONED_ARCHIVE = /\d+\.\d+\.\d+[^?]*\.(zip|tgz|txz|tar\.\w+)\b/;

export function isPinned(source: string, version: string | undefined): boolean {
  const query = new URLSearchParams(source.split("?")[1]);
  const ref = query.get("ref") ?? query.get("rev") ?? query.get("tag");
  if (ref !== null) return FIXED_REF.test(ref);
  if (version !== undefined) return EXACT_VERSION.test(version);
  if (source.startsWith("tfr:")) return EXACT_VERSION.test(query.get("version") ?? "");
  return ["checksum", "digest", "version"].some((key) => query.has(key)) || VERSIONED_ARCHIVE.test(source);
}

export function isLocalSource(source: string): boolean {
  return /^(\.\.?([/\\]|$)|\/)/.test(source);
}

/** The folder of a local source. Undefined, with the reason among the reader's errors, when there is none. */
export function locateSource(
  reader: Reader,
  o: { from: string; source: string; file: string },
): string | undefined {
  const place = reader.need(fromDir(o.from, posix.normalize(o.source.replaceAll("\\", "/"))));
  const subject = `The module source ${displayed(o.source)} in ${o.file}`;
  if (place.kind === "folder") return place.path;
  if (place.kind === "outside" && place.links.length === 0) {
    reader.errors.add(`${subject} is outside the repository. Move the module in, or give it a git:: source.`);
  } else if (place.kind === "missing" || place.kind === "file") {
    reader.errors.add(`${subject} is not a folder in the repository.`);
  }
  return undefined;
}

/** Whether a source that is only partly known could be any folder of the repository. */
export function mayBeAnywhere(source: string): boolean {
  return !isKnown(source) && (isLocalSource(source) || !isKnown(source.charAt(0)));
}
