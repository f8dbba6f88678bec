import type { WebClient } from "@slack/web-api";
import type { Services } from "../requests/services.ts";
import type { Claim } from "../store/inbox.ts";
import type { Asker } from "../store/questions.ts";
import type { Directory } from "./directory.ts";

export interface SlackServices extends Services {
  /** Never retries by itself, since a retried post can appear twice. */
  client: WebClient;
  workspace: { teamId: string; enterpriseId?: string; url: string; botName: string };
  directory: Directory;
  asker: Asker;
}

/** While a stored request is served. */
export interface Serving extends SlackServices {
  claim: Claim;
}
