import { buttonsOf } from "../../src/demo/slack/reading.ts";
import type { Message } from "../../src/demo/slack/workspace.ts";
import { threeSteps } from "../support/faults.ts";
import { cardOf, publisher, reader } from "../support/many-roots.ts";
import { DEV_A, DEV_B, resource, runIdOf, SRE_A, SRE_B, type Team } from "../support/team.ts";
import { CONVERGE_CHANNEL, DRIFT_CHANNEL, type Installation } from "./installation.ts";

/** The file is read by its absolute path during the apply, when the first resource has been made. */
const HOLDS_ITS_PATH = `resource "terraform_data" "where" {
  input = abspath("motd.txt")
}

resource "terraform_data" "motd" {
  input = file(terraform_data.where.output)
}
`;

/** Version 0.1 did not count the files that a program may read among a root's inputs. */
const RUNS_PROGRAM = `resource "terraform_data" "only" {
  provisioner "local-exec" {
    command = "true"
  }
}
`;

export type Scenes = Awaited<ReturnType<typeof playScenes>>;

/** Has the running bot leave one of everything in its data folder. Each scene has roots of its own. */
export async function playScenes(site: Installation) {
  // First, because it reminds at every check until it is acknowledged.
  const hotfix = await acknowledgedDrift(site);
  const scenes = await allOf({
    pair: halfApproved(site, "pair", RUNS_PROGRAM),
    placed: halfApproved(site, "placed", HOLDS_ITS_PATH),
    waiting: awaitingApproval(site, "waiting"),
    unwanted: awaitingApproval(site, "unwanted"),
    stack: halfPromoted(site),
    taken: heldWithRival(site, "taken"),
    merged: heldWithRival(site, "merged"),
    locked: lockedByPerson(site),
    interrupted: interruptedApply(site),
    stuck: failedOnStateLock(site),
    renamed: verifiedMove(site),
    local: site.plan("infra local").then((card) => site.team.apply(card)),
    forgotten: driftReport(site),
    converge: convergeCard(site),
    rejected: rejected(site),
    replanned: replannedByTeammate(site),
    cancelled: cancelled(site),
    superseded: superseded(site),
    broken: planNew(site, "broken", 'output "x" {\n  value = var.missing\n}\n', /^❌ Plan failed/),
    empty: site.plan("infra empty"),
    lint: lintRun(site),
  });
  return { ...scenes, hotfix, running: await midApply(site, "running") };
}

export async function acknowledge(team: Team, report: Message, reason: string) {
  await team.press(SRE_A, report, "Acknowledge");
  await team.waitFor(() => team.slack.modal(SRE_A));
  await team.slack.submit(SRE_A, { reason, expiry: "4 hours" });
  await team.shows(report, new RegExp(`Acknowledged \\S+ by <@${SRE_A}> until .*: ${reason}`));
}

async function allOf<T extends Record<string, Promise<unknown>>>(promises: T) {
  const entries = Object.entries(promises).map(async ([name, promise]) => [name, await promise]);
  return Object.fromEntries(await Promise.all(entries)) as { [Name in keyof T]: Awaited<T[Name]> };
}

/** Commits a new root to a branch of the same name, and plans it. */
async function planNew(site: Installation, name: string, main: string, heading = /^📋 Awaiting approval/) {
  const { team } = site;
  team.repository.commit(name, { ...team.root(name, main), [`${name}/motd.txt`]: "Welcome" });
  const card = await site.plan(`infra@${name} ${name}`);
  await team.shows(card, heading);
  return card;
}

function awaitingApproval(site: Installation, name: string) {
  return planNew(site, name, resource("only"));
}

async function halfApproved(site: Installation, name: string, main: string) {
  const card = await planNew(site, name, main);
  await site.team.press(SRE_A, card, "Approve");
  await site.team.shows(card, "1 of 2 so far");
  return card;
}

/** Dev's network is applied, the app that reads it awaits approval, and production waits for the app. */
async function halfPromoted(site: Installation) {
  const { team } = site;
  team.repository.commit("stack", {
    ...team.root("stack/dev/network", publisher("vpc-1") + RUNS_PROGRAM),
    ...team.root("stack/dev/app", reader(team, "stack-dev-network")),
    ...team.root("stack/prod/network", publisher("vpc-2")),
  });
  const card = await site.plan("infra@stack");
  await team.apply(await cardOf(team, card, "stack/dev/network"));
  await team.shows(card, "Awaiting approval stack/dev/app");
  await team.shows(card, "Waits for stack/dev/app");
  return card;
}

async function heldWithRival(site: Installation, name: string) {
  const { team } = site;
  const holder = await team.apply(await awaitingApproval(site, name));
  team.repository.commit(`${name}-rival`, { [`${name}/rival.tf`]: resource("rival") });
  const rival = await site.plan(`infra@${name}-rival ${name}`, DEV_B);
  await team.shows(rival, `Held by <@${DEV_A}> on ${name}`);
  return { holder, rival };
}

/** `approve` is the button that the card had before the lock. */
async function lockedByPerson(site: Installation) {
  const card = await awaitingApproval(site, "locked");
  const approve = buttonsOf(card)[0]!;
  await site.request(SRE_B, "lock infra locked moving the database");
  await site.team.shows(card, `Locked by <@${SRE_B}>`);
  return { card, approve };
}

async function midApply(site: Installation, name: string) {
  const { team } = site;
  const gate = await team.gate();
  const card = await planNew(site, name, threeSteps(gate));
  await team.press(SRE_A, card, "Approve");
  await gate.reached();
  await team.said(card, /running +create terraform_data.second[^]*done +create terraform_data.first/);
  return { card, gate };
}

async function interruptedApply(site: Installation) {
  const { card, gate } = await midApply(site, "interrupted");
  await site.team.press(DEV_A, card, "Cancel");
  await site.team.said(card, "Interrupted after");
  gate.open();
  return card;
}

async function failedOnStateLock(site: Installation) {
  const { team } = site;
  const card = await awaitingApproval(site, "stuck");
  const lock = team.backend.holdLock("stuck");
  await team.press(SRE_A, card, "Approve");
  await team.said(card, `state lock ${lock.ID} is held`);
  return { card, lock };
}

async function verifiedMove(site: Installation) {
  const { team } = site;
  await team.apply(await site.plan("infra renamed"));
  team.repository.commit("rename", { "renamed/main.tf": resource("new", "logs") });
  const card = await site.plan("infra@rename renamed");
  await team.shows(card, "Verified by a second plan");
  return card;
}

async function acknowledgedDrift({ team }: Installation) {
  const report = await team.waitFor(() => team.slack.messages(DRIFT_CHANNEL)[0]);
  await acknowledge(team, report, "Incident 7");
  return report;
}

async function driftReport(site: Installation) {
  const report = await site.request(DEV_A, "drift infra forgotten");
  await site.team.shows(report, /New (in )?forgotten\s+Merged but never applied/);
  return report;
}

async function convergeCard({ team }: Installation) {
  const card = await team.waitFor(() => team.slack.messages(CONVERGE_CHANNEL)[0]);
  await team.shows(card, "Awaiting approval");
  return card;
}

async function rejected(site: Installation) {
  const card = await awaitingApproval(site, "rejected");
  await site.team.press(SRE_A, card, "Reject");
  await site.team.shows(card, "Rejected by");
  return card;
}

async function replannedByTeammate(site: Installation) {
  const { team } = site;
  team.repository.commit("replanned", team.root("replanned", resource("only")));
  await site.plan("infra@replanned replanned", SRE_A);
  return site.plan("infra@replanned replanned", DEV_B);
}

async function cancelled(site: Installation) {
  const card = await awaitingApproval(site, "cancelled");
  await site.team.ask(DEV_A, `cancel ${runIdOf(card)}`);
  await site.team.shows(card, "Cancelled by");
  return card;
}

async function superseded(site: Installation) {
  const card = await awaitingApproval(site, "superseded");
  await planNew(site, "superseded", "", /^✅ No changes/);
  await site.team.shows(card, "Superseded");
  return card;
}

async function lintRun(site: Installation) {
  const { team } = site;
  team.repository.commit("sloppy", team.root("sloppy", 'output "a" {\n  value = var.missing\n}\n'));
  const card = await site.request(DEV_A, "lint infra@sloppy sloppy");
  await team.shows(card, "Lint found problems");
  return card;
}
