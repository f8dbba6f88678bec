// Installs the programs that a development command needs, then runs it: programs.ts PURPOSE COMMAND [ARG…]
import { existsSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import {
  anyOf,
  ensurePrograms,
  GIT,
  GIT_LFS,
  type Program,
  SANDBOX,
  STORE,
  TOOLS_DIR,
} from "../src/cli/programs.ts";
import { Refusal } from "../src/support/errors.ts";

const has = (path: string) => async () => existsSync(join(TOOLS_DIR, path));

function provider(name: string): Program {
  return {
    packages: [`terraform-provider-${name}`],
    isUsable: has(`env/plugins/registry.terraform.io/hashicorp/${name}`),
  };
}

const bot: Program[] = [
  GIT,
  STORE,
  ...SANDBOX,
  { packages: ["terraform"], isUsable: anyOf({ terraform: "1.15.0" }) },
];

const tests: Program[] = [
  ...bot,
  GIT_LFS,
  { packages: ["opentofu"], isUsable: anyOf({ tofu: "1.11.0" }) },
  // Terragrunt's package brings Terraform along, which would otherwise be of any version.
  { packages: ["terragrunt", "terraform"], isUsable: anyOf({ terragrunt: "1.0.0" }) },
  { packages: ["tflint"], isUsable: anyOf({ tflint: "0.62.0" }) },
  { packages: ["conftest"], isUsable: anyOf({ conftest: "0.68.0" }) },
  {
    packages: ["terraform=1.9"],
    prefix: "terraform-old",
    isUsable: anyOf({ [join(TOOLS_DIR, "terraform-old/bin/terraform")]: "1.9.0" }),
  },
  // Only restapi speaks plugin protocol 6.
  ...["archive", "local", "null", "random", "restapi"].map(provider),
];

const aws: Program[] = [
  provider("aws"),
  // moto_server reports no version, so one on PATH cannot be trusted to be new enough.
  { packages: ["moto", "flask", "flask-cors"], isUsable: has("env/bin/moto_server") },
];

// It pins Python packages that moto needs in other versions.
const checkov: Program = { packages: ["checkov"], prefix: "checkov", isUsable: has("checkov/bin/checkov") };

/** Only for their schemas. */
const clouds: Program[] = ["google", "azurerm"].map((name) => ({
  packages: [`terraform-provider-${name}`],
  prefix: "schemas",
  isUsable: has(`schemas/plugins/registry.terraform.io/hashicorp/${name}`),
}));

/** The first has no import blocks, and the second has them without for_each. */
const earlyEngines: Program[] = ["1.3", "1.5"].map((version) => ({
  packages: [`terraform=${version}`],
  prefix: `terraform-${version}`,
  isUsable: has(`terraform-${version}/bin/terraform`),
}));

const slow = [...tests, ...aws, checkov];
const needs = {
  test: tests,
  "test:slow": slow,
  "test:release": [...slow, ...clouds, ...earlyEngines],
  chaos: bot,
  bench: [...bot, ...aws],
};
const [purpose, command, ...args] = process.argv.slice(2) as [keyof typeof needs, string, ...string[]];

try {
  await ensurePrograms(needs[purpose]);
  process.exitCode = (await execa(command, args, { stdio: "inherit", reject: false })).exitCode ?? 1;
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}
