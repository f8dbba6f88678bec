import type { App } from "@slack/bolt";
import { findRepo } from "../../config/repos.ts";
import type { Latest } from "../../requests/services.ts";
import { operationOf } from "../../runs/operations.ts";
import { say, thread } from "../../runs/phrase.ts";
import { isStarting } from "../../runs/run.ts";
import { findRunInThread } from "../../store/deliveries.ts";
import { readGitHubNames } from "../../store/repositories.ts";
import { readRun } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import { Refusal } from "../../support/errors.ts";
import { dispatch, parseCommand, type Command } from "../grammar/parse.ts";
import type { Intake } from "../intake.ts";
import { helpMessage } from "../messages/answers.ts";
import { sentence, type Message } from "../messages/blocks.ts";
import { habitMessage } from "../messages/habits.ts";
import type { Serving, SlackServices } from "../services.ts";
import { acknowledgeSilently, type Caller } from "./caller.ts";
import { cancel } from "./decisions.ts";
import { changeFreeze } from "./freezing.ts";
import { history } from "./history.ts";
import { changeLock } from "./locking.ts";
import { openPlanForm } from "./plan-form.ts";
import { locks, output, roots, status, waitingCards } from "./queries.ts";
import { repeated, requestRun } from "./requests.ts";
import { revertNamed } from "./revert.ts";
import { lookAtState } from "./state.ts";
import { reposIn, visibleRun } from "./visible.ts";

export function listenForCommands(app: App, latest: Latest<SlackServices>, intake: Intake): void {
  // Any name, since a team may have had to call its command something other than /tf.
  app.command(/.*/, ({ command, ack }) =>
    intake.receive({
      id: command.trigger_id,
      caller: {
        user: command.user_id,
        // Only members of a workspace can type its commands, so its organisation is theirs.
        team:
          command.enterprise_id && command.enterprise_id === latest().workspace.enterpriseId
            ? command.enterprise_id
            : command.team_id,
        channel: command.channel_id,
        responseUrl: command.response_url,
        triggerId: command.trigger_id,
      },
      asked: { kind: "command", text: command.text },
      acknowledge: ({ refused }) => ack(refused && sentence(refused)),
    }),
  );

  app.event("app_mention", async ({ event, body, context }) => {
    if (!event.user || event.bot_id || event.edited) return;
    const caller = {
      user: event.user,
      // A mention with a file names no team.
      team:
        event.user_team ?? event.team ?? (body.is_ext_shared_channel ? undefined : latest().workspace.teamId),
      channel: event.channel,
      thread: event.thread_ts,
    };
    await intake.receive({
      id: body.event_id,
      caller,
      asked: { kind: "command", text: event.text },
      isRepeat: Boolean(context.retryNum),
      acknowledge: ({ refused }) =>
        acknowledgeSilently(latest(), caller, context.acknowledge as () => Promise<void>, refused),
    });
  });
}

export async function runCommand(slack: Serving, caller: Caller, text: string): Promise<Message | undefined> {
  const { config } = slack;
  // A pasted link has the present name of a repository that was renamed on GitHub.
  const renamed = text.includes("/") ? await readGitHubNames(slack.store) : {};
  const repoNamed = (name: string) => findRepo(config, name, caller.channel, renamed);
  const help = () => helpMessage(reposIn(slack, caller.channel).map(({ name }) => name));
  const editState = (command: Command<"state rm" | "untaint">) => {
    const { verb: _, target, ...request } = command;
    const { repo, ...source } = target;
    return requestRun(slack, caller, repoNamed(repo), "plan", { ...request, ...source });
  };
  return dispatch<Message | undefined>(parseCommand(text, config.limits.command_length), {
    plan: (command) => {
      const { verb: _, target, ...request } = command;
      if (!target) return planAgain(slack, caller, request.reason);
      return requestRun(slack, caller, repoNamed(target.repo), "plan", {
        ...request,
        branch: target.branch,
        pull: target.pull,
      });
    },
    lint: ({ target, dirs, fix, workspace }) =>
      requestRun(slack, caller, repoNamed(target.repo), "lint", {
        branch: target.branch,
        pull: target.pull,
        dirs,
        fix,
        workspace,
      }),
    upgrade: ({ verb: kind, target: { repo, branch, pull }, ...request }) =>
      requestRun(slack, caller, repoNamed(repo), "plan", { ...request, branch, pull, edit: { kind } }),
    import: ({ target: { repo, branch, pull }, dir, workspace, reason, address, id }) =>
      requestRun(slack, caller, repoNamed(repo), "plan", {
        branch,
        pull,
        dirs: [dir],
        workspace,
        reason,
        edit: { kind: "import", address, id },
      }),
    drift: (command) =>
      requestRun(slack, caller, repoNamed(command.repo), "drift", {
        dirs: command.dirs,
        workspace: command.workspace,
      }),
    cancel: async (command) => {
      const run = await visibleRun(slack, command.run, caller);
      return cancel(slack, {
        run,
        subject: { run: run.id },
        user: caller.user,
        reason: command.reason,
        done: say`Cancelling ${thread(run)}. Its card shows when it has stopped.`,
      });
    },
    revert: (command) => revertNamed(slack, caller, command),
    lock: (command) => changeLock(slack, caller, repoNamed(command.repo), command),
    unlock: (command) => changeLock(slack, caller, repoNamed(command.repo), command),
    freeze: (command) => changeFreeze(slack, caller, repoNamed(command.repo), command),
    unfreeze: (command) => changeFreeze(slack, caller, repoNamed(command.repo), command),
    status: (command) => status(slack, caller, command),
    locks: (command) => locks(slack, caller, command),
    history: (command) => history(slack, repoNamed(command.repo), command),
    roots: (command) => roots(slack, caller, command),
    output: (command) => output(slack, caller, command),
    "state list": (command) => lookAtState(slack, caller, repoNamed, command),
    "state show": (command) => lookAtState(slack, caller, repoNamed, command),
    "state rm": editState,
    untaint: editState,
    habit: (command) =>
      command.typed === "apply"
        ? waitingCards(slack, caller)
        : habitMessage(
            command,
            reposIn(slack, caller.channel).flatMap(({ name, github }) => [name, github ?? name]),
          ),
    form: async () => ((await openPlanForm(slack, caller)) ? undefined : help()),
    help,
  });
}

/** A bare `plan`: in a run's thread it plans that run again, and elsewhere it opens the form. */
async function planAgain(slack: SlackServices, caller: Caller, reason?: string): Promise<undefined> {
  const id =
    caller.thread && (await findRunInThread(slack.store, { channel: caller.channel, ts: caller.thread }));
  if (!id) {
    if (reason) throw new Refusal("Say what to plan before the reason: plan REPO@BRANCH --reason TEXT.");
    if (await openPlanForm(slack, caller)) return undefined;
    throw new Refusal("Say what to plan: plan REPO@BRANCH DIR. A bare plan works only in a run's thread.");
  }
  const run = await readRun(slack.store, id);
  const replans = operationOf(run).applies && !isStarting(run) ? { run: id } : undefined;
  const request = { ...repeated(run), reason: reason ?? run.request.reason };
  return requestRun(slack, caller, repoOf(slack.config, run.repo), "plan", request, replans);
}
