import { z } from "zod";
import { groupBy } from "../review/groups.ts";
import { rootLabel, type RootName } from "./names.ts";
import { bold, code, counted, listOf, say, type Phrase } from "./phrase.ts";

export const versionChangeSchema = z.object({
  kind: z.enum(["provider", "module"]),
  /** A provider's source, a module call's address, or a Terragrunt unit's source. */
  name: z.string(),
  /** A version, a constraint or a git ref; with the source, if that differs too. Absent for a new one. */
  from: z.string().optional(),
  to: z.string(),
});
export type VersionChange = z.output<typeof versionChangeSchema>;

type Versioned = RootName & { plan?: { versions?: VersionChange[] } };

/** A line for each provider, and for the modules that make the same step. Roots that share a change share its line. */
export function describeVersions(roots: Versioned[], most: number): Phrase[] {
  const all = roots.flatMap((root) => (root.plan?.versions ?? []).map((change) => ({ ...change, root })));
  const groups = groupBy(all, ({ kind, name, from, to }) =>
    JSON.stringify([kind === "provider" && name, from, to]),
  );
  const lines = [...groups.values()]
    .flatMap(([first, ...others]) => (first ? [{ ...first, group: [first, ...others] }] : []))
    .toSorted((a, b) => Number(a.from === undefined) - Number(b.from === undefined))
    .map(({ kind, from, to, group }) => {
      const names = listOf([...new Set(group.map(({ name }) => name))].map(code), 3);
      const labels = [...new Set(group.map(({ root }) => rootLabel(root)))];
      const step =
        from === undefined ? say`is new, at ${version(to)}` : say`${version(from)} → ${version(to)}`;
      const where = labels.length < roots.length ? say` in ${listOf(labels.map(code), 3)}` : [];
      return say`${bold(kind === "provider" ? "Provider" : "Module")} ${names} ${step}${where}`;
    });
  if (lines.length <= most + 1) return lines;
  return [...lines.slice(0, most), say`… and ${counted(lines.length - most, "more change")} of version.`];
}

/** Anything but a plain number is set as code, since a constraint's ~ would be read as a mark of style. */
function version(text: string): Phrase {
  const short = text.replace(/\b([\da-f]{7})[\da-f]{33}(?:[\da-f]{24})?$/, "$1");
  return [/^v?\d+(?:\.\d+)*$/.test(short) ? short : code(short)];
}
