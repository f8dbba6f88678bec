import type { Octokit } from "@octokit/rest";
import type { Connection } from "./connection.ts";
import { statusOf } from "./unavailable.ts";

const MARKER = "<!-- tfchat -->";
const LONGEST_COMMENT = 65_536;
const CUT_NOTICE = "\n(cut to fit)";

/** Keeps tfchat's one comment on each pull request. */
export class OwnComments {
  readonly #connection: Connection;
  readonly #writing = new Map<string, Promise<void>>();
  /** Null when the token cannot tell whose it is. */
  #login: string | null | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Writes to one pull request take turns, or each would find no comment and add its own. */
  async upsert(slug: string, number: number, body: string): Promise<void> {
    const key = `${slug}#${number}`;
    const write = () => this.#write(slug, number, fitted(`${MARKER}\n${body}`));
    const turn = (this.#writing.get(key) ?? Promise.resolve()).then(write, write);
    this.#writing.set(key, turn);
    try {
      await turn;
    } finally {
      if (this.#writing.get(key) === turn) this.#writing.delete(key);
    }
  }

  #write(slug: string, number: number, body: string): Promise<void> {
    return this.#connection.write(slug, `comment on ${slug}#${number}`, async (octokit, repo) => {
      const { issues } = octokit.rest;
      const login = await this.#ownLogin(octokit);
      const all = await octokit.paginate(issues.listComments, {
        ...repo,
        issue_number: number,
        per_page: 100,
      });
      const [own, ...duplicates] = all.filter(
        ({ user, body: text }) =>
          text?.startsWith(MARKER) && (login ? user?.login === login : user?.type === "Bot"),
      );
      if (!own) await issues.createComment({ ...repo, issue_number: number, body });
      else if (own.body !== body) await issues.updateComment({ ...repo, comment_id: own.id, body });
      // Two processes may each have added one at the same moment.
      if (login) for (const { id } of duplicates) await issues.deleteComment({ ...repo, comment_id: id });
    });
  }

  async #ownLogin(octokit: Octokit): Promise<string | null> {
    if (this.#login === undefined) {
      this.#login = await (this.#connection.isApp ? this.#connection.appLogin() : tokenLogin(octokit));
    }
    return this.#login;
  }
}

/** An installation's token given as GITHUB_TOKEN belongs to no user, and writes as a bot. */
async function tokenLogin(octokit: Octokit): Promise<string | null> {
  try {
    return (await octokit.rest.users.getAuthenticated()).data.login;
  } catch (error) {
    if (statusOf(error) === 403) return null;
    throw error;
  }
}

/** Cuts between lines, since half a code span would let its content loose as markup. */
function fitted(body: string): string {
  if (body.length <= LONGEST_COMMENT) return body;
  return body.slice(0, body.lastIndexOf("\n", LONGEST_COMMENT - CUT_NOTICE.length)) + CUT_NOTICE;
}
