import assert from "node:assert/strict";
import type { Files } from "../test/support/repository.ts";
import { resource, type Team } from "../test/support/team.ts";
import { startMoto } from "../test/support/moto.ts";

const FILES_PER_FOLDER = 10;

/** The bulk of a large repository: one file in five is Terraform, in modules that no root calls. */
export function padding(count: number): Files {
  const files = Array.from({ length: count }, (_, index) => {
    const folder = `modules/m${Math.floor(index / FILES_PER_FOLDER)}`;
    return index % 5 === 0
      ? [`${folder}/part${index}.tf`, resource(`part${index}`)]
      : [`${folder}/template${index}.yml`, `setting${index}: value\n`.repeat(50)];
  });
  return Object.fromEntries(files);
}

export function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}${String(index).padStart(3, "0")}`);
}

export function roots(team: Team, dirs: string[], main = ""): Files {
  return Object.assign({}, ...dirs.map((dir) => team.root(dir, main)));
}

/** Gives a root made by `team.root` a state, without the time that applying would take. */
export async function putState(team: Team, dir: string, state: string): Promise<void> {
  const response = await fetch(team.backend.address(dir.replaceAll("/", "-")), {
    method: "POST",
    body: state,
  });
  assert.equal(response.status, 200);
}

export async function disposableMoto() {
  const moto = await startMoto();
  return { ...moto, [Symbol.asyncDispose]: () => moto.stop() };
}

/** Four AWS resources. TF_VAR_owner keeps the bot's apart from the baseline's. */
export function parameters(value: string): string {
  return `variable "owner" {}

resource "aws_ssm_parameter" "setting" {
  count = 4
  name  = "/\${var.owner}/setting\${count.index}"
  type  = "String"
  value = "${value}"
}
`;
}
