import type { Services } from "../../requests/services.ts";
import { isGroup } from "../../runs/people.ts";
import { code, say, type Phrase } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import { ruleName, ruleReports } from "../../runs/rule-words.ts";
import { readRootView } from "../../store/views.ts";

/** A root's approval rules, with each person by their GitHub login where `github_users` has it. */
export async function rulesForComment(
  { store, config }: Pick<Services, "store" | "config">,
  root: RunRoot | undefined,
): Promise<Phrase[]> {
  if (!root?.plan?.ruleMatches) return [];
  const named = (id: string) => {
    const [login] = Object.entries(config.github_users).find(([, user]) => user === id) ?? [];
    return login ? code(login) : say`the Slack ${isGroup(id) ? "group" : "user"} ${code(id)}`;
  };
  return ruleReports(await readRootView(store.reader(), config, root)).map(({ label, cause, state }) =>
    say`rule ${ruleName(label)}. ${cause}${cause.length > 0 ? " " : ""}${state}`.flatMap((part) =>
      typeof part === "object" && "person" in part ? named(part.person) : part,
    ),
  );
}
