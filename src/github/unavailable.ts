import { messageOf, Refusal } from "../support/errors.ts";

export class GitHubUnavailable extends Refusal {
  override name = "GitHubUnavailable";
  /** Whether asking again later may work with nobody changing anything: an outage or a rate limit. */
  readonly transient: boolean;

  constructor(message: string, transient: boolean) {
    super(message);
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

/** The HTTP status of a failed Octokit request, if GitHub answered. */
export function statusOf(error: unknown): number | undefined {
  return (error as { response?: { status: number } } | undefined)?.response?.status;
}

/** Says what could not be done, why, and which setting to look at. */
export function explainFailure(error: unknown, action: string): GitHubUnavailable {
  if (error instanceof GitHubUnavailable) return error;
  const cause = error instanceof Error ? error.cause : undefined;
  if (cause instanceof GitHubUnavailable) {
    return new GitHubUnavailable(`Could not ${action}: ${cause.message}`, cause.transient);
  }
  const detail = messageOf(error)
    .replace(/ - https?:\S+$/, "")
    .replaceAll(/\s+/g, " ")
    .slice(0, LONGEST_DETAIL);
  const status = statusOf(error);
  if (status === undefined) return new GitHubUnavailable(`Could not ${action}: ${detail}`, false);
  const message = `Could not ${action}: GitHub answered ${status} (${detail}). ${REMEDIES.get(status) ?? ""}`;
  return new GitHubUnavailable(message.trim(), false);
}

/** For `catch`, where a 404 is an answer rather than a failure. */
export function undefinedIfMissing(error: unknown): undefined {
  if (statusOf(error) !== 404) throw error;
  return undefined;
}
