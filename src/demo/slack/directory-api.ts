import { requiredText, SlackError, type Args } from "./validation.ts";
import type { Workspace } from "./workspace.ts";

export function listGroups({ groups }: Workspace, args: Args) {
  const withUsers = String(args.include_users) === "true";
  return { usergroups: [...groups].map(([id, users]) => ({ id, ...(withUsers && { users }) })) };
}

/** Strangers from other organisations are described too. */
export function userInfo({ users }: Workspace, args: Args) {
  const id = requiredText(args, "user");
  const user = users.get(id);
  if (!user) throw new SlackError("user_not_found");
  const enterprise_user = user.enterprise && { id, enterprise_id: user.enterprise, teams: [user.team] };
  return { user: { id, name: user.name, team_id: user.team, enterprise_user } };
}
