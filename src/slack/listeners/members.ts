import { slackError } from "../client.ts";
import type { SlackServices } from "../services.ts";
import type { Caller } from "./caller.ts";

/** Undefined for a member of the bot's workspace, of its Enterprise Grid organisation, or of `slack_teams`. */
export async function whyOutsider(
  { workspace, config, directory, log }: SlackServices,
  { user, team }: Pick<Caller, "user" | "team">,
): Promise<string | undefined> {
  const { teamId, enterpriseId } = workspace;
  const isOwn = (id: string) => id === teamId || id === enterpriseId || config.slack_teams.includes(id);
  if (team !== undefined && isOwn(team)) return undefined;

  let homes: string[] = [];
  let doubt: string | undefined;
  // On a Grid, a colleague comes with the ID of any one of their workspaces, just as a stranger does.
  if (enterpriseId !== undefined || team === undefined) {
    try {
      homes = await directory.homesOf(user);
    } catch (error) {
      log.warn({ user, err: error }, "could not look up a person's organisation");
      doubt =
        slackError(error) === "missing_scope"
          ? "It needs the scope users:read to tell whether you are one."
          : "Slack did not say whether you are one, so try again in a minute.";
    }
    if (homes.some(isOwn)) return undefined;
  }

  const ids = [...new Set([team ?? [], homes].flat())];
  log.warn({ user, teams: ids }, "refused a request from another workspace");
  const own = enterpriseId ? `organisation (${enterpriseId})` : `workspace (${teamId})`;
  return [
    `tfchat takes requests only from members of its own ${own}.`,
    doubt,
    ids.length > 0 &&
      `Yours came from ${ids.join(" of ")}, which an operator can add to slack_teams in tfchat.yml.`,
  ]
    .filter(Boolean)
    .join(" ");
}
