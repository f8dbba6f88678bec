export interface Move {
  from: string;
  to: string;
}

export interface Finding {
  kind:
    | "index-shift"
    | "missing-move"
    | "ambiguous-move"
    | "unprotected-destroy"
    | "foreign-destroy"
    | "data-loss"
    | "unknown-action";
  addresses: string[];
  /** One or two plain sentences of bounded length: why, and how to avoid it. */
  message: string;
  /** Ready-to-paste HCL. */
  fix?: string;
  /** The person whom the message names. */
  user?: string;
}

/** What a plan cannot tell. Addresses have no instance keys, as in `module.db.aws_db_instance.main`. */
export interface ReviewFacts {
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
  /** From the audit log, by full instance address. */
  createdBy?: Record<string, { branch: string; user: string }>;
  /** More resource types, or globs of them, that hold data. */
  dataLossTypes?: string[];
}

const MOST_NAMED = 3;
const LONGEST_NAME = 120;

/** "a", "a and b", "a, b, c and 7 more": keeps a message short however large the plan. */
export function listed(items: string[]): string {
  const named = items.slice(0, MOST_NAMED).map(shortened);
  if (items.length > MOST_NAMED) named.push(`${items.length - MOST_NAMED} more`);
  const last = named.pop() ?? "";
  return named.length > 0 ? `${named.join(", ")} and ${last}` : last;
}

export function shortened(text: string): string {
  return text.length > LONGEST_NAME ? `${text.slice(0, LONGEST_NAME - 1)}…` : text;
}
