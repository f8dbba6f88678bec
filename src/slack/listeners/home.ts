import type { App } from "@slack/bolt";
import type { RepoConfig } from "../../config/schema.ts";
import type { Latest } from "../../requests/services.ts";
import { quorumsAwaiting } from "../../runs/approvals-needed.ts";
import { isApproved, whyNotApprover } from "../../runs/approvals.ts";
import { isApprovable } from "../../runs/blockers.ts";
import { acknowledgementOf } from "../../runs/drift-record.ts";
import type { RootView } from "../../runs/policy-context.ts";
import type { Run } from "../../runs/run.ts";
import { GIT_WAIT_MS } from "../../store/questions.ts";
import { latestRunsOf, unfinishedRuns } from "../../store/run-lists.ts";
import { findRun } from "../../store/runs.ts";
import { recordsOf } from "../../store/states.ts";
import { readRunView, repoOf } from "../../store/views.ts";
import type { Membership } from "../directory.ts";
import { homeView, type Home } from "../messages/home.ts";
import { rulesAwaiting } from "../messages/rule-lines.ts";
import type { SlackServices } from "../services.ts";
import { checkDeletedRoots } from "./drift.ts";
import { checkHolds, holdsOf } from "./holds.ts";
import { accessOf } from "./visible.ts";

const OWN_RUNS_SHOWN = 10;

export function listenForHome(app: App, latest: Latest<SlackServices>): void {
  app.event("app_home_opened", async ({ event }) => {
    const slack = latest();
    if (event.tab !== "home") return;
    const { user } = event;
    const { repos, membership } = await accessOf(slack, user);
    const publish = async () => {
      const view = slack.redactor.scrubAll(homeView(await homeOf(slack, user, repos, membership)));
      await slack.client.views.publish({ user_id: user, view });
    };
    await publish();
    // Asking git takes a while, so merged branches and deleted roots show on the page only afterwards.
    const checked = await Promise.all(
      repos.flatMap(({ id }) => [
        checkHolds(slack, id, GIT_WAIT_MS),
        checkDeletedRoots(slack, id, GIT_WAIT_MS),
      ]),
    );
    if (checked.includes(true)) await publish();
  });
}

async function homeOf(
  slack: SlackServices,
  user: string,
  repos: RepoConfig[],
  { groups, unread }: Membership,
): Promise<Home> {
  const { store, config } = slack;
  const viewsOf = (runs: Run[]) =>
    Promise.all(
      runs
        .filter((run) => repos.some(({ id }) => id === run.repo))
        .map((run) => readRunView(store, config, run)),
    );
  const needsViewer = (view: RootView) =>
    isApprovable(view) &&
    (quorumsAwaiting(view, user, groups).length > 0 ||
      // It has all its approvals, and any approver can start it.
      (isApproved(view, groups) && !whyNotApprover(view, user, groups)));
  const records = (await Promise.all(repos.map((repo) => recordsOf(store, repo.id)))).flatMap((ofRepo) =>
    ofRepo.toSorted((a, b) => a.dir.localeCompare(b.dir)),
  );
  const drifted = records.flatMap((record) =>
    record.drift && !record.orphan ? [{ record, drift: record.drift }] : [],
  );
  return {
    unread,
    hasRepos: repos.length > 0,
    awaitingViewer: (await viewsOf(await unfinishedRuns(store)))
      .filter(({ roots }) => roots.some(needsViewer))
      .map((view) => ({ view, rules: rulesAwaiting(view.roots, user, groups) })),
    ownRuns: await viewsOf(await latestRunsOf(store, user, OWN_RUNS_SHOWN)),
    holds: (await Promise.all(repos.map((repo) => holdsOf(slack, repo)))).flat(),
    orphans: records.flatMap(({ repo, dir, workspace, orphan }) =>
      orphan ? [{ repoName: repoOf(config, repo).name, root: { dir, workspace }, orphan }] : [],
    ),
    drifted: await Promise.all(
      drifted.map(async ({ record, drift }) => {
        const id = drift.reports.at(-1);
        return {
          repoName: repoOf(config, record.repo).name,
          root: record,
          drift,
          acknowledgement: acknowledgementOf(record, store.now),
          report: id === undefined ? undefined : ((await findRun(store, id)) ?? { id }),
        };
      }),
    ),
  };
}
