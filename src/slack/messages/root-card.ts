import { blockersOf } from "../../runs/blockers.ts";
import type { Order } from "../../runs/order.ts";
import { bold, code, listOf, say, type Phrase } from "../../runs/phrase.ts";
import { describeCounts } from "../../runs/plan.ts";
import type { RootView } from "../../runs/policy-context.ts";
import { countsOf } from "../../runs/root.ts";
import { isPickedByChange } from "../../runs/run.ts";
import { isPlanning, isWaiting } from "../../runs/transitions.ts";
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
import { changeBlocks, lossBlocks, riskBlocks, riskNote } from "./change-blocks.ts";
import { checkBlockLines, checkLines, findingBlocks, stateLines } from "./plan-blocks.ts";
import { rootButtons } from "./root-buttons.ts";
import { approvalLine, headline, statusLines } from "./root-status.ts";
import { ruleBlocks } from "./rule-lines.ts";
import { stepLines } from "./step-lines.ts";
import { versionLines, whyBlock } from "./why.ts";
import {
  flagLines,
  orphanedLines,
  provenance,
  rootName,
  target,
  unclaimedLine,
  unusedVarFilesLine,
} from "./words.ts";

/** One root in full. It is the card of a run with one root, and a reply in the thread of a run with several. */
export function rootCard(view: RootView, order: Order): Message {
  const { run, root } = view;
  const plan = isPlanning(root) ? undefined : root.plan;
  const counts = plan?.changed ? countsOf(root) : root.earlyCounts;
  const blockers = isWaiting(root) ? blockersOf(view) : [];
  const tense = root.status === "applied" ? "past" : "future";
  const heading = joined([headline(view, order), say`${target(view)} ${rootName(root)}`]);
  const notification = joined([
    heading,
    counts && [describeCounts(counts, tense)],
    isWaiting(root) && riskNote(root.plan),
  ]);

  return message(notification, (room) => [
    section(lines([heading, flagLines(run, room), run.rootCount === 1 && orphanedLines(run, room)])),
    whyBlock(run, [root]),
    plan?.unusedVarFiles &&
      section(
        say`${unusedVarFilesLine(plan, room)}, which no plan uses. If its values belong here, name it under ${code("var_files")} in tfchat.yml before anyone approves.`,
      ),
    plan?.changed
      ? [
          lossBlocks(plan, room, tense),
          riskBlocks(plan, room),
          changeBlocks({ ...plan, counts: countsOf(root) ?? plan.counts }, room, tense),
          findingBlocks(root, plan, room),
        ]
      : counts && section([bold(describeCounts(counts))]),
    section(versionLines([root], room)),
    plan?.checkBlocks && section(checkBlockLines(plan.checkBlocks, room, tense)),
    preformatted(root.error && clip(root.error, room * 70)),
    context(
      lines([
        plan && checkLines(plan.checks, room),
        ...(plan ? stateLines(root, plan) : []),
        ...(plan?.warnings ?? []).map((warning) => [`⚠️ ${clip(warning, 200)}`]),
      ]),
    ),
    context(stepLines(root, room)),
    context(
      lines([
        provenance(run, plan && [plan]),
        whereabouts(view),
        run.rootCount === 1 && unclaimedLine(view, room),
      ]),
    ),
    ruleBlocks([view], room),
    section(lines([approvalLine(view), ...statusLines(view, order, blockers)])),
    actions(rootButtons(view, blockers)),
  ]);
}

function whereabouts({ run, root, policy }: RootView): Phrase {
  const shared = policy.sharedWith.map((name) => code(name));
  return joined([
    isPickedByChange(run) && [`Planned because: ${root.reason}`],
    root.state?.local && ["Local state, kept in tfchat's data folder"],
    shared.length > 0 && say`Shares its state with ${listOf(shared)}, whose rules also apply`,
  ]);
}
