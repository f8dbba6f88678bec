import { z } from "zod";

export const moveSchema = z.object({ from: z.string(), to: z.string() });
export type Move = z.output<typeof moveSchema>;

export const findingSchema = z.object({
  kind: z.enum([
    "index-shift",
    "missing-move",
    "ambiguous-move",
    "unprotected-destroy",
    "foreign-destroy",
    "cross-root-destroy",
    "empty-state",
    "data-loss",
    "unknown-action",
    "created-again",
    "maybe-created-again",
  ]),
  addresses: z.array(z.string()),
  /** One or two plain sentences of bounded length: why, and how to avoid it. */
  message: z.string(),
  /** For an index-shift, the block that has the `count`: its address without keys. */
  block: z.string().optional(),
  /** HCL to paste. Comments above it say what must be edited or checked first. */
  fix: z.string().optional(),
  /** The person whom the message names. */
  user: z.string().optional(),
});
export type Finding = z.output<typeof findingSchema>;

/** What a plan cannot tell. Addresses have no instance keys, as in `module.db.aws_db_instance.main`. */
export interface ReviewFacts {
  /** The addresses given to --target and --replace. */
  targets?: string[];
  replace?: string[];
  /** Resources and module calls in the code before this change. */
  declaredBefore?: string[];
  /** Module calls whose source could not be read: nothing is known about their inside. */
  opaqueModules?: string[];
  /** Resources that had `prevent_destroy` before this change. */
  protectedBefore?: string[];
  /** False when this change did not touch the root's inputs at all. */
  inputsChanged?: boolean;
  /** `--destroy` was asked for. */
  destroyRun?: boolean;
  /** `--refresh-only` was asked for. The JSON does not say so. */
  refreshOnly?: boolean;
  /** From the audit log, by full instance address. */
  createdBy?: Record<string, { branch: string; user: string }>;
  /** Set when the state has no resources. */
  emptyState?: {
    address: string;
    hadResourcesAt?: string;
    isLost?: boolean;
    /** A root that is gone and was much like this one, with the state that it left. */
    formerFolder?: { dir: string; state: string };
    backendChanged: boolean;
    lacksBackend: boolean;
  };
  /** More resource types, or globs of them, that hold data. */
  dataLossTypes?: string[];
  /** Secrets that the plan does not mark, such as those of the environment. */
  secrets?: string[];
}

const MOST_NAMED = 3;
const LONGEST_NAME = 120;
/** A quoted string, a step of an address, a word, or any other character. */
const TOKEN = /"(?:[^"\\]|\\.)*"|(?:data\.)?[\p{L}\p{N}_-]+(?:\.[\p{L}\p{N}_-]+)?|[^]/gu;

/** For where nobody can be mentioned, and a Slack ID would tell the reader nothing. */
export function withoutUser(finding: Finding): Finding {
  const { user, message } = finding;
  return user ? { ...finding, user: undefined, message: message.replace(` by ${user}`, "") } : finding;
}

/** "a", "a and b", "a, b, c and 7 more": keeps a message short however large the plan. */
export function listed(items: string[]): string {
  const named = items.slice(0, MOST_NAMED).map(shortened);
  if (items.length > MOST_NAMED) named.push(`${items.length - MOST_NAMED} more`);
  const last = named.pop() ?? "";
  return named.length > 0 ? `${named.join(", ")} and ${last}` : last;
}

/** Never cuts within a key or a name: half a secret would not be masked, and half a name would not be spared. */
export function shortened(text: string): string {
  if (text.length <= LONGEST_NAME) return text;
  let end = 0;
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (index + token.length >= LONGEST_NAME) break;
    end = index + token.length;
  }
  return `${text.slice(0, end || (text.startsWith('"') ? 0 : LONGEST_NAME - 1))}…`;
}

/** As HCL, so that all of it can be pasted into the root. */
export function findingsAsHcl(findings: Finding[]): string {
  const comment = (text: string) => text.replaceAll(/^/gm, "# ");
  return findings
    .map(withoutUser)
    .map(({ kind, message, addresses, fix }) =>
      [comment(`${kind}: ${message}`), fix?.trimEnd() || comment(addresses.join("\n"))].join("\n"),
    )
    .join("\n\n");
}
