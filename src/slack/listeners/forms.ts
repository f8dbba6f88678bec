import type { App, ViewOutput, ViewStateValue, ViewSubmitAction } from "@slack/bolt";
import { adminsOf, approversIn } from "../../config/people.ts";
import { acknowledgeDrift } from "../../requests/acknowledge.ts";
import type { Latest } from "../../requests/services.ts";
import { rootLabel } from "../../runs/names.ts";
import { acknowledgeable } from "../../runs/reported-drift.ts";
import type { Run } from "../../runs/run.ts";
import { readRoots, readRun } from "../../store/runs.ts";
import { repoOf } from "../../store/views.ts";
import type { Intake } from "../intake.ts";
import { option, type Message } from "../messages/blocks.ts";
import { EXPIRY_HOURS } from "../messages/modals.ts";
import type { SlackServices } from "../services.ts";
import { denial, Denied, type Caller } from "./caller.ts";
import { decideOn, explainStop } from "./decisions.ts";
import { checkDeletedRoots } from "./drift.ts";
import { fieldOf, matching, metadataOf, openedSchema, type Opened } from "./form-values.ts";
import { whyOutsider } from "./members.ts";
import { receiveForm } from "./submission.ts";

interface Submission extends Opened {
  run: Run;
  user: string;
  reason: string | undefined;
  field: (id: string) => ViewStateValue | undefined;
}

/** The forms that a card's buttons open. Each submission is authorised like a click. */
const FORMS = {
  "break-glass": (slack, submission) => decideOn(slack, submission, "break-glass"),
  "skip-promotion": (slack, submission) => decideOn(slack, submission, "skip-promotion"),
  reject: (slack, submission) => explainStop(slack, submission, "explain-rejection"),
  cancel: (slack, submission) => explainStop(slack, submission, "explain-cancel"),
  "open-root": (slack, submission) => {
    const index = Number(submission.field("run-root")?.selected_option?.value);
    return decideOn(slack, { ...submission, subject: { run: submission.run.id, index } }, "open-root");
  },
  acknowledge,
} satisfies Record<string, (slack: SlackServices, submission: Submission) => Promise<Message | undefined>>;

export async function submitForm(
  slack: SlackServices,
  { user }: Caller,
  view: ViewOutput,
): Promise<Message | undefined> {
  const form = openedSchema.parse(JSON.parse(view.private_metadata));
  const field = (name: string) => fieldOf(view, name);
  return FORMS[view.callback_id as keyof typeof FORMS](slack, {
    ...form,
    run: await readRun(slack.store, form.subject.run),
    field,
    user,
    reason: field("reason")?.value?.trim() || undefined,
  });
}

export function listenForForms(app: App, latest: Latest<SlackServices>, intake: Intake): void {
  for (const id of Object.keys(FORMS))
    app.view<ViewSubmitAction>(id, (submitted) => receiveForm(latest(), intake, submitted, openedSchema));

  const onSearch = (
    id: string,
    choices: (run: Run, form: Opened) => Promise<[number, string][]> | [number, string][],
  ) =>
    app.options(id, async ({ ack, body }) => {
      const slack = latest();
      const form = body.view && metadataOf(body.view, openedSchema);
      const all =
        !form || (await whyOutsider(slack, { user: body.user.id, team: body.user.team_id }))
          ? []
          : await choices(await readRun(slack.store, form.subject.run), form);
      await ack({
        options: matching(
          all.map(([index, label]) => option(label, String(index))),
          body.value,
        ),
      });
    });
  onSearch("run-root", async (run) =>
    (await readRoots(latest().store, run)).map((root) => [root.index, rootLabel(root)]),
  );
  onSearch("drifted-roots", (run, { channel }) => acknowledgeable(run, channel));
}

async function acknowledge(
  slack: SlackServices,
  { run, channel, user, reason, field }: Submission,
): Promise<undefined> {
  const repo = repoOf(slack.config, run.repo);
  const chosen = new Set(field("drifted-roots")?.selected_options?.map(({ value }) => Number(value)));
  const roots = acknowledgeable(run, channel).flatMap(([index, label]) => (chosen.has(index) ? [label] : []));
  const hours = Object.values(EXPIRY_HOURS).find(
    (offered) => String(offered) === field("expiry")?.selected_option?.value,
  );
  const membership = await slack.directory.groupsAmong([
    ...adminsOf(slack.config, repo),
    ...approversIn(repo),
  ]);
  if (!reason || !hours) throw new Denied(["Acknowledging drift needs a reason and an expiry."]);
  await checkDeletedRoots(slack, repo.id);
  const refused = await acknowledgeDrift(slack, {
    run: run.id,
    roots,
    user,
    groups: membership.groups,
    reason,
    hours,
  });
  if (refused) throw denial(refused, membership, { mayBeOther: true });
}
