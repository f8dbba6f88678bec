import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Gate } from "./gate.ts";
import { DEV_A, resource, SRE_A, textOf, type Team } from "./team.ts";

/** Dead workers are noticed within seconds, yet a busy machine does not lose a live one's lease. */
export const QUICK = { lease_seconds: 4, sweep_seconds: 0.5 };

/** Commits a new root to a branch of the same name, and plans it. */
export function planNew(team: Team, name: string, main = resource("only")) {
  team.repository.commit(name, team.root(name, main));
  return team.plan(DEV_A, `infra@${name} ${name}`);
}

/** `first` is made, `second` waits at the gate, and `third` follows it. */
export function threeSteps(gate: Gate) {
  return [
    resource("first"),
    gate.resource("second", "depends_on = [terraform_data.first]"),
    'resource "terraform_data" "third" {\n  depends_on = [terraform_data.second]\n}\n',
  ].join("\n");
}

export const ALL_STEPS = ["terraform_data.first", "terraform_data.second", "terraform_data.third"];

/** Resolves when Terraform is in the middle of applying a new root. */
export async function midApply(team: Team, name: string) {
  const gate = await team.gate();
  const card = await planNew(team, name, threeSteps(gate));
  await team.press(SRE_A, card, "Approve");
  await gate.reached();
  return { card, gate };
}

export function runOf(card: Parameters<typeof textOf>[0]) {
  return /run (\w{8})\b/.exec(textOf(card))![1]!;
}

/** How often Terraform has locked this state, which only an apply does. */
export function appliesOf(team: Team, name: string) {
  return team.backend.requests.filter(
    (request) => request.name === name && request.method === "LOCK" && request.status === 200,
  ).length;
}

/** Signals the applies that a bot has started. SIGKILL ends them as the loss of their machine would. */
export function signalApplies(team: Team, botName: string, signal: NodeJS.Signals) {
  const applies = join(team.dir, botName, "applies");
  for (const apply of readdirSync(applies)) {
    const { wrapper, sandbox } = JSON.parse(readFileSync(join(applies, apply, "processes"), "utf8"));
    process.kill(-wrapper.pid, signal);
    if (sandbox) process.kill(-sandbox.pid, signal);
  }
}
