import semver from "semver";
import { Refusal } from "../../support/errors.ts";

const TERM = /^(=|!=|>=|<=|>|<|~>)?\s*v?(\d+(?:\.\d+){0,2})(-[\dA-Z.-]+)?(?:\+[\dA-Z.-]+)?$/i;

export interface VersionConstraint {
  allows: (version: string) => boolean;
  /** Set when only one version can match. */
  exact: string | undefined;
  /** `latest`: of several that match, the newest is wanted. */
  newest: boolean;
}

interface Term {
  operator: "=" | "!=" | ">=" | "<=" | ">" | "<" | "~>";
  version: semver.SemVer;
  /** How many of major, minor and patch were written. */
  written: number;
}

/** Terraform's constraint syntax, and what version files add to it: `latest` and a leading `v`. */
export function parseConstraint(text: string): VersionConstraint {
  const parts = text.split(",").map((part) => part.trim());
  const isLatest = (part: string) => part.toLowerCase() === "latest";
  const terms = parts.filter((part) => !isLatest(part)).map((part) => parseTerm(part, text));
  const exact = terms.find((term) => term.operator === "=")?.version.version;
  const namesPrerelease = terms.some((term) => term.operator !== "!=" && term.version.prerelease.length > 0);
  return {
    exact,
    newest: parts.some(isLatest),
    allows: (candidate) => {
      const version = semver.parse(candidate);
      if (!version || (version.prerelease.length > 0 && !namesPrerelease)) return false;
      return terms.every((term) => satisfies(version, term));
    },
  };
}

function parseTerm(part: string, whole: string): Term {
  const [, operator = "=", numbers, prerelease = ""] = TERM.exec(part) ?? [];
  const segments = numbers?.split(".").map(Number) ?? [];
  const version = numbers && semver.parse([...segments, 0, 0].slice(0, 3).join(".") + prerelease);
  if (!version) {
    throw new Refusal(
      `"${whole.trim()}" is not a version constraint. Write a version (1.9.8), a range (~> 1.9 or >= 1.6, < 2.0) or latest.`,
    );
  }
  return { operator: operator as Term["operator"], version, written: segments.length };
}

function satisfies(version: semver.SemVer, { operator, version: bound, written }: Term): boolean {
  // A range takes in a pre-release only of the very version that it names.
  const isRange = operator !== "=" && operator !== "!=";
  if (
    isRange &&
    version.prerelease.length > 0 &&
    bound.prerelease.length > 0 &&
    version.compareMain(bound) !== 0
  ) {
    return false;
  }
  if (operator !== "~>") return semver.cmp(version, operator, bound);
  const fixed = (["major", "minor"] as const).slice(0, written - 1);
  return semver.gte(version, bound) && fixed.every((segment) => version[segment] === bound[segment]);
}
