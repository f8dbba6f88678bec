import { bold, counted, say, type Phrase } from "../../runs/phrase.ts";
import type { RunRoot } from "../../runs/root.ts";
import type { RunView } from "../../runs/standing.ts";
import { isFinal } from "../../runs/transitions.ts";
import {
  actions,
  clip,
  context,
  joined,
  lines,
  message,
  preformatted,
  section,
  type Message,
} from "./blocks.ts";
import { control } from "./controls.ts";
import { checkLines } from "./plan-blocks.ts";
import { provenance, rootName, target } from "./words.ts";

function isClean({ lint }: RunRoot): boolean {
  return lint?.checks.every((check) => check.status === "passed") === true;
}

export function lintCard({ run, roots: views }: RunView): Message {
  const roots = views.map(({ root }) => root);
  const troubled = roots.filter((root) => isFinal(root) && !isClean(root));
  const clean = roots.filter(isClean);
  let title: Phrase = say`⏳ ${bold("Linting")}`;
  if (run.conclusion)
    title = troubled.length > 0 ? say`⚠️ ${bold("Lint found problems")}` : say`✅ ${bold("Lint passed")}`;
  const heading = joined([title, target(run), [`${clean.length} of ${counted(roots.length, "root")} clean`]]);
  const next =
    troubled.length > 0
      ? say`The thread has every problem. Fix them, push, and lint again.`
      : say`Next, plan the branch.`;

  return message(heading, (room) => [
    section(heading),
    troubled
      .slice(0, room)
      .map((root) => [
        section(
          lines([
            rootName(root),
            root.lint ? checkLines(root.lint.checks, room) : say`Could not be checked. ${root.why ?? []}`,
          ]),
        ),
        preformatted(root.error && clip(root.error, room * 30)),
      ]),
    context(
      lines([
        troubled.length > room && [`… and ${counted(troubled.length - room, "more root")}.`],
        provenance(run),
      ]),
    ),
    run.conclusion && section(run.conclusion.text ?? next),
    actions([!run.conclusion && control("Cancel", "cancel", { run: run.id })]),
  ]);
}
