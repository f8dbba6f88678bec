import type { Workspace } from "../slack/workspace.ts";

/** Who is looking at what. The person is in the URL's path and the rest in its query, so links are relative. */
export interface Place {
  workspace: Workspace;
  user: string;
  /** Undefined on the Home tab. */
  channel: string | undefined;
  thread: string | undefined;
}

export function href(path: string, query: Record<string, string | undefined>): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `${path}?${new URLSearchParams(given).toString()}`;
}
