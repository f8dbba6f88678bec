import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Message } from "../src/demo/slack/workspace.ts";
import { SRE_A, textOf, type Team } from "../test/support/team.ts";
import { APPLY, Baseline, CHANGED, INIT, PLAN, SHOW } from "./baseline.ts";
import { ends, plan, planChange, startTeam, thenQuiet } from "./driving.ts";
import { alternately, compared, timed, type Options, type Row } from "./figures.ts";
import { disposableMoto, padding, parameters } from "./samples.ts";

const ROOT = "aws/dev";
const MAIN = `${ROOT}/main.tf`;
const CLONE = "clone";
const BARE_ROOT = join(CLONE, ROOT);
const INIT_WITH_OWN_STATE = [...INIT, "-backend-config=key=baseline.tfstate"];

/** The bot and the baselines work on the same commits, each with a state and resources of its own. */
export async function* aws({ rounds, sized }: Options): AsyncGenerator<Row> {
  await using moto = await disposableMoto();
  await moto.createBucket("states");
  await using bare = new Baseline({ ...moto.env, TF_VAR_owner: "baseline" });
  const code = { [`${ROOT}/provider.tf`]: moto.provider, [MAIN]: parameters("main") };
  bare.write(code);
  await bare.terraform(ROOT, INIT);
  const lockFile = `${ROOT}/.terraform.lock.hcl`;
  await using team = await startTeam({
    env: { ...moto.env, TF_VAR_owner: "bot", TF_CLI_CONFIG_FILE: bare.cliConfig },
    files: () => ({
      ...padding(sized(5000)),
      ...code,
      [`${ROOT}/backend.tf`]: moto.backend("states", "bot.tfstate"),
      [lockFile]: readFileSync(join(bare.dir, lockFile)),
    }),
  });
  const { repository } = team;
  const planBranch = (branch: string) => thenQuiet(team, planChange(team, `infra@${branch}`, ROOT));

  // Untimed: both sides get a warm folder, and resources to refresh.
  repository.commit("feature", { [MAIN]: parameters("warm") });
  await bare.git(".", "clone", repository.url, CLONE);
  await Promise.all([
    replay(bare).then(() => bare.terraform(BARE_ROOT, APPLY)),
    planBranch("feature").then(({ card }) => thenQuiet(team, approve(team, card))),
  ]);
  repository.merge("feature");

  const list = (): number[] => [];
  const bot = { counts: list(), reviewed: list(), newBranch: list(), unchanged: list(), apply: list() };
  const base = { replay: list(), plan: list(), floor: list(), unchanged: list(), apply: list() };
  const afterMerge = { bot: list(), base: list() };
  for (let round = 0; round < rounds; round++) {
    const newBranch = `new-${round}`;
    repository.commit(newBranch, { [MAIN]: parameters(newBranch) });
    repository.commit("feature", { [MAIN]: parameters(`round-${round}`) });
    let card: Message;
    await alternately(round, [
      async () => base.replay.push(await timed(() => replay(bare))),
      async () => {
        const planned = await planBranch("feature");
        card = planned.card;
        bot.counts.push(planned.counts);
        bot.reviewed.push(planned.reviewed);
      },
      async () => {
        // The floor includes no git, but needs this round's code whichever step came first.
        bare.write({ [join(CLONE, MAIN)]: parameters(`round-${round}`) });
        const planned = await timed(() => bare.terraform(BARE_ROOT, PLAN, CHANGED));
        base.plan.push(planned);
        base.floor.push(planned + (await timed(() => bare.terraform(BARE_ROOT, SHOW))));
      },
      async () => {
        const planned = await planBranch(newBranch);
        bot.newBranch.push(planned.reviewed);
        await thenQuiet(team, team.press(SRE_A, planned.card, "Reject"));
      },
    ]);
    await alternately(round, [
      async () => base.apply.push(await timed(() => bare.terraform(BARE_ROOT, APPLY))),
      async () => bot.apply.push(await thenQuiet(team, approve(team, card))),
    ]);

    // The same work again, but another root's branch is merged while the card waits.
    repository.commit("feature", { [MAIN]: parameters(`later-${round}`) });
    bare.write({ [join(CLONE, MAIN)]: parameters(`later-${round}`) });
    await bare.terraform(BARE_ROOT, PLAN, CHANGED);
    const { card: waiting } = await planBranch("feature");
    repository.commit(`other-${round}`, { "README.md": `${round}\n`, "probe/notes.tf": `# ${round}\n` });
    repository.merge(`other-${round}`);
    await alternately(round, [
      async () => afterMerge.base.push(await timed(() => bare.terraform(BARE_ROOT, APPLY))),
      async () => afterMerge.bot.push(await thenQuiet(team, approve(team, waiting))),
    ]);
    await team.said(waiting, /default branch moved/);

    repository.merge("feature");
    repository.commit("feature", { [`${ROOT}/notes.tf`]: `# Round ${round}\n` });
    await alternately(round, [
      async () => base.unchanged.push(await timed(() => bare.terraform(BARE_ROOT, PLAN))),
      async () => bot.unchanged.push(await thenQuiet(team, plan(team, "infra@feature", ROOT, /No changes/))),
    ]);
  }

  yield compared("Command → counts in Slack", bot.counts, 0.8, "conventional replay", base.replay);
  yield compared("Command → reviewed card with Approve", bot.reviewed, 1.15, "bare `plan`", base.plan);
  yield compared("The same", bot.reviewed, 0.75, "conventional replay", base.replay);
  yield compared("The same", bot.reviewed, 1.1, "floor", base.floor);
  yield compared("The same for a new branch", bot.newBranch, 1.3, "floor", base.floor);
  yield compared("No changes → final card", bot.unchanged, 1.1, "bare `plan`", base.unchanged);
  yield compared("Approve → result in Slack", bot.apply, 1.15, "bare `apply`", base.apply);
  yield compared("The same after an unrelated merge", afterMerge.bot, 1.15, "bare `apply`", afterMerge.base);
}

/** The least that a conventional pipeline does to plan again in a clone that it kept. */
async function replay(bare: Baseline): Promise<void> {
  await bare.git(CLONE, "fetch", "origin", "main", "feature");
  await bare.git(CLONE, "reset", "--hard", "origin/main");
  await bare.git(CLONE, "merge", "--no-ff", "--no-edit", "origin/feature");
  await bare.terraform(BARE_ROOT, INIT_WITH_OWN_STATE);
  await bare.terraform(BARE_ROOT, ["workspace", "show"]);
  await bare.terraform(BARE_ROOT, PLAN, CHANGED);
}

function approve(team: Team, card: Message): Promise<number> {
  return timed(async () => {
    await team.press(SRE_A, card, "Approve");
    await team.waitFor(() => !textOf(card).includes("Awaiting approval"));
    await ends(team, card, /^✅ Applied/);
  });
}
