import { messageOf, Refusal } from "../support/errors.ts";

export class GitHubUnavailable extends Refusal {
  override name = "GitHubUnavailable";
  /** Whether asking again later may work with nobody changing anything: an outage or a rate limit. */
  readonly transient: boolean;
  /** The HTTP status with which GitHub refused. */
  readonly status: number | undefined;

  constructor(message: string, transient: boolean, status?: number) {
    super(message);
    this.status = status;
    this.transient = transient;
  }
}

export function isTransient(error: unknown): boolean {
  return error instanceof GitHubUnavailable && error.transient;
}

const LONGEST_DETAIL = 200;
const REMEDIES = new Map([
  [401, "Check GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY."],
  [403, "Check the permissions of tfchat's token or App."],
  [404, "Check that it exists, and that tfchat's token or App has access to the repository."],
]);

type Failure = Partial<{
  response: { status: number; url: string; headers: Record<string, string | undefined> };
}>;

/** The HTTP status of a failed request, if GitHub answered. */
export function statusOf(error: unknown): number | undefined {
  if (error instanceof GitHubUnavailable) return error.status;
  if (error instanceof Error && error.cause instanceof GitHubUnavailable) return error.cause.status;
  return (error as Failure | undefined)?.response?.status;
}

function remedyFor(error: unknown, status: number): string {
  const { url = "", headers } = (error as Failure).response ?? {};
  if (status === 403 && url.includes("/check-runs") && messageOf(error).includes("personal access token"))
    return "A fine-grained token cannot read checks. Use a GitHub App, or a classic token.";
  const needed = status === 403 && headers?.["x-accepted-github-permissions"];
  return needed ? `Give tfchat's token or App the permission ${needed}.` : (REMEDIES.get(status) ?? "");
}

/** Says what could not be done, why, and which setting to look at. */
export function explainFailure(error: unknown, action: string): GitHubUnavailable {
  if (error instanceof GitHubUnavailable) return error;
  const cause = error instanceof Error ? error.cause : undefined;
  if (cause instanceof GitHubUnavailable) {
    return new GitHubUnavailable(`Could not ${action}: ${cause.message}`, cause.transient, cause.status);
  }
  const detail = messageOf(error)
    .replace(/ - https?:\S+$/, "")
    .replaceAll(/\s+/g, " ")
    .slice(0, LONGEST_DETAIL);
  const status = statusOf(error);
  if (status === undefined) return new GitHubUnavailable(`Could not ${action}: ${detail}`, false);
  const message = `Could not ${action}: GitHub answered ${status} (${detail}). ${remedyFor(error, status)}`;
  return new GitHubUnavailable(message.trim(), false, status);
}

/** For `catch`, where a 404 is an answer rather than a failure. */
export function undefinedIfMissing(error: unknown): undefined {
  if (statusOf(error) !== 404) throw error;
  return undefined;
}
