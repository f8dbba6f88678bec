import { orderOf, type Order } from "../../runs/order.ts";
import { hasChanges } from "../../runs/plan.ts";
import type { RootView, RunView } from "../../runs/standing.ts";
import { hasFailed } from "../../runs/transitions.ts";
import { driftPosts } from "./drift-posts.ts";
import { lintCard } from "./lint-card.ts";
import { mentionPosts } from "./mention-posts.ts";
import { CARD, type Living, type OneOff, type Outbox } from "./posts.ts";
import { batchPosts, rootPosts } from "./root-posts.ts";
import { MOST_ROOT_CARDS, runCard } from "./run-card.ts";

/** All that Slack should show of a run, in order. */
export function postsOf(outbox: Outbox): (Living | OneOff)[] {
  const { view, wasSent } = outbox;
  const { run, roots } = view;
  if (run.kind === "drift") return driftPosts(outbox);
  const order = orderOf(view);
  if (run.trigger !== "person" && !wasSent(CARD) && !isWorthTelling(view, order)) return [];

  const card = {
    key: CARD,
    channel: run.channel,
    message: run.kind === "lint" && roots.length > 0 ? lintCard(view) : runCard(view),
  };
  const large = roots.length > MOST_ROOT_CARDS;
  const detailed = roots.filter(({ root }) => !large || root.opened);
  return [
    card,
    ...detailed.flatMap((root) => rootPosts(outbox, root, order)),
    ...(large ? batchPosts(outbox, order) : []),
    ...mentionPosts(outbox, order),
  ].filter((post) => "message" in post || !wasSent(post.key));
}

/** An automatic run stays quiet until it has a change or a failure to show. */
function isWorthTelling({ run, roots }: RunView, order: Order): boolean {
  const tells = ({ root }: RootView) =>
    (hasFailed(root) && order.isSettled(root)) || (root.plan !== undefined && hasChanges(root.plan));
  return run.refusal !== undefined || run.leftBehind.length > 0 || roots.some(tells);
}
