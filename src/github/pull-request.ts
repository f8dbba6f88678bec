import { z } from "zod";

export interface PullRequest {
  number: number;
  url: string;
  title: string;
  author: string;
  branch: string;
  head: string;
  baseBranch: string;
  fork: boolean;
  draft: boolean;
  state: "open" | "closed" | "merged";
}

/** Reads a pull request as the API and webhooks send it. A deleted account or fork is null. */
export const pullRequestSchema = z
  .object({
    number: z.int(),
    html_url: z.string(),
    title: z.string(),
    state: z.enum(["open", "closed"]),
    draft: z.boolean().default(false),
    merged_at: z.string().nullish(),
    user: z.object({ login: z.string() }).nullable(),
    head: z.object({ ref: z.string(), sha: z.string(), repo: z.object({ id: z.number() }).nullable() }),
    base: z.object({ ref: z.string(), repo: z.object({ id: z.number() }) }),
  })
  .transform((pull): PullRequest => ({
    number: pull.number,
    url: pull.html_url,
    title: pull.title,
    author: pull.user?.login ?? "ghost",
    branch: pull.head.ref,
    head: pull.head.sha,
    baseBranch: pull.base.ref,
    fork: pull.head.repo?.id !== pull.base.repo.id,
    draft: pull.draft,
    state: pull.merged_at ? "merged" : pull.state,
  }));
