// What the chaos run knows, none of it read from the bot's store. Times are milliseconds on the driver's clock.

/** A root's code: the sorted stamps of its files. Every commit of a branch writes a new stamp. */
export type Code = string[];

/** One execution of a root's provisioner, as Terraform itself reported it. */
export interface Apply {
  id: string;
  root: string;
  code: Code;
  start: number;
  /** When its state was written, or else when its provisioner ended. */
  end: number;
  /** The state backend holds its result. */
  saved: boolean;
}

/** A press of Approve, whether or not the bot took it. Approve all is one for each root. */
export interface Approval {
  at: number;
  run: string;
  root: string;
  branch: string;
  /** The code of the head and base that the card showed. */
  code: Code;
  user: string;
  requester: string;
}

/** A ref of the remote moved. There is one for each root that the commit changed. */
export interface Push {
  at: number;
  branch: string;
  commit: string;
  root: string;
  /** On the default branch, all of the root's code. On another, that branch's own stamp. */
  code: Code;
}

/** A card at the end. That of a run with several roots has no root. */
export interface Card {
  run: string;
  branch: string;
  root?: string;
  requester?: string;
  head: string;
  status: string;
  buttons: string[];
}

/** A command that the bot acknowledged. */
export interface Command {
  user: string;
  text: string;
}

/** A time in which every process had loaded a config that named only these approvers. */
export interface Restriction {
  from: number;
  to: number;
  approvers: string[];
}

export interface PullRequest {
  branch: string;
  head: string;
  /** `tfchat/apply` on any of its commits, oldest first. */
  statuses: { commit: string; state: string }[];
  comments: number;
}

/** A required check failed on the commit with this stamp, until it was run again. */
export interface FailedCheck {
  stamp: string;
  until: number;
}

export interface Records {
  approvers: string[];
  restrictions: Restriction[];
  /** The branches that somebody asked to plan. */
  requests: string[];
  commands: Command[];
  /** The user of each private reply, and of each announced unlock. */
  replies: string[];
  applies: Apply[];
  approvals: Approval[];
  /** Oldest first. */
  pushes: Push[];
  cards: Card[];
  /** Earlier copies of cards, which the bot no longer keeps up. */
  deadCards: Card[];
  pulls: PullRequest[];
  failedChecks: FailedCheck[];
  /** How each process ended that nobody had killed. */
  crashes: string[];
  /** Planted values, by name. */
  secrets: Record<string, string>;
  /** All that was sent to Slack or GitHub, or logged, by where. */
  texts: Record<string, string>;
}

export const DEFAULT_BRANCH = "main";

/** The statuses by which a card says that Terraform was started. */
export const STARTED = ["Applied", "Apply failed", "Interrupted"];
export const FINAL = [
  ...STARTED,
  "Not applied",
  "No changes",
  "Plan failed",
  "Could not plan",
  "Rejected",
  "Cancelled",
  "Stale",
  "Superseded",
  "Skipped",
  "Ended",
  "Ended with failures",
];

export function merged(...codes: Code[]): Code {
  return [...new Set(codes.flat())].toSorted();
}

/** Whether a branch's cards say that this head is applied in every root, and nothing else of it. */
export function showApplied(cards: Card[], head: string): boolean {
  const current = cards.filter(({ status }) => status !== "Superseded");
  return (
    current.length > 0 && current.every((card) => card.status === "Applied" && head.startsWith(card.head))
  );
}
