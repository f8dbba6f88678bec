import { expect } from "vitest";
import type { Message } from "../../src/demo/slack/workspace.ts";
import { labelsOf, SRE_A, textOf, type Team } from "./team.ts";

/** By root, its line on a run's card with the notes below it, in the card's order. */
export function linesOf(card: Message): Record<string, string> {
  const name = String.raw`(?:[a-z]+/[^\s,]+(?: -w \w+)?|[a-z]+ -w \w+)`;
  const line = String.raw`^\S+ [A-Z][a-z, ]+ (${name}(?:, ${name})*)(?:(?: and \d+ more)?, each)?(?: · .*)?$(?:\n {8}.*)?`;
  return Object.fromEntries(
    [...textOf(card).matchAll(new RegExp(line, "gmu"))].flatMap(([text, roots]) =>
      roots!.split(", ").map((root) => [root, text.replace(/\n +/, " · ")]),
    ),
  );
}

/** A root's own card, in its run's thread. */
export function cardOf(team: Team, run: Message, root: string) {
  return team.said(run, new RegExp(`^.* · infra@\\S+ ${root}\n`));
}

/** Approves every root, and waits for the run's end. */
export async function applyAll(team: Team, card: Message) {
  await team.press(SRE_A, card, "Approve all");
  await team.waitFor(() => !labelsOf(card).includes("Cancel"));
  expect(textOf(card)).toMatch(/^✅ Applied/);
}

/** The input of a terraform_data resource in a state on the team's backend. */
export function inputOf(team: Team, state: string, name: string) {
  const found = team.backend
    .state(state)
    .resources.find((resource) => resource.name === name && resource.mode === "managed");
  return found.instances[0].attributes.input.value;
}

/** A root's HCL that keeps another root's output `id` in a resource. */
export function reader(team: Team, state: string) {
  return `data "terraform_remote_state" "upstream" {
  backend = "http"
  config  = { address = "${team.backend.address(state)}" }
}

resource "terraform_data" "reader" {
  input = data.terraform_remote_state.upstream.outputs.id
}
`;
}

/** A root's HCL that publishes the output `id`. */
export function publisher(id: string) {
  return `resource "terraform_data" "vpc" {
  input = "${id}"
}

output "id" {
  value = terraform_data.vpc.output
}
`;
}
