import { operationOf, type Operation } from "../../runs/operations.ts";
import { orderOf, type Order } from "../../runs/order.ts";
import type { RootView, RunView } from "../../runs/policy-context.ts";
import { hasFailed } from "../../runs/transitions.ts";
import type { Message } from "./blocks.ts";
import { driftPosts } from "./drift-posts.ts";
import { editPosts } from "./edit-posts.ts";
import { lintCard } from "./lint-card.ts";
import { mentionPosts } from "./mention-posts.ts";
import { CARD, type Living, type OneOff, type Outbox } from "./posts.ts";
import { batchPosts, rootPosts } from "./root-posts.ts";
import { MOST_ROOT_CARDS, rootlessCard, runCard } from "./run-card.ts";

type Posts = (Living | OneOff)[];

const POSTS: Record<Operation["kind"], (outbox: Outbox) => Posts> = {
  plan: (outbox) => threadPosts(outbox, runCard),
  converge: (outbox) => threadPosts(outbox, runCard),
  lint: (outbox) => threadPosts(outbox, lintCard),
  drift: driftPosts,
};

/** All that Slack should show of a run, in order. */
export function postsOf(outbox: Outbox): Posts {
  return POSTS[operationOf(outbox.view.run).kind](outbox);
}

function threadPosts(outbox: Outbox, drawCard: (view: RunView) => Message): Posts {
  const { view, wasSent } = outbox;
  const { run, roots } = view;
  const order = orderOf(view);
  if (run.trigger !== "person" && !wasSent(CARD) && !isWorthTelling(view, order)) return [];

  const card = {
    key: CARD,
    channel: run.channel,
    message: roots.length > 0 && !run.refusal ? drawCard(view) : rootlessCard(view),
  };
  const large = roots.length > MOST_ROOT_CARDS;
  const detailed = roots.filter(({ root }) => !large || root.opened);
  return [
    card,
    ...editPosts(outbox),
    ...detailed.flatMap((root) => rootPosts(outbox, root, order)),
    ...(large ? batchPosts(outbox, order) : []),
    ...mentionPosts(outbox, order),
  ].filter((post) => "message" in post || !wasSent(post.key));
}

/** An automatic run stays quiet until it has a change or a failure to show. */
function isWorthTelling({ run, roots }: RunView, order: Order): boolean {
  const tells = ({ root }: RootView) =>
    (hasFailed(root) && order.isSettled(root)) || (root.plan !== undefined && root.plan.changed);
  return run.refusal !== undefined || run.orphanedRoots.length > 0 || roots.some(tells);
}
