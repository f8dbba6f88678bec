#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import type { Role } from "../config/environment.ts";
import { compileCheaply } from "../support/compiler.ts";
import { Refusal } from "../support/errors.ts";
import type { InitOptions } from "./init.ts";
import { packageFile } from "./package-files.ts";
import type { RecoverOptions } from "./recover.ts";
import type { RootsOptions } from "./roots/roots.ts";

compileCheaply();

const { version, description } = JSON.parse(readFileSync(packageFile("package.json"), "utf8")) as {
  version: string;
  description: string;
};
const configOption = () => new Option("--config <file>", "the configuration file").default("tfchat.yml");
const roleOption = () =>
  new Option("--role <role>", "which part of the bot this process plays")
    .choices(["all", "slack", "worker"])
    .default("all");

// Each command loads only its own code, so that the small ones start quickly.
const program = new Command("tfchat").description(description).version(version);

program
  .command("start")
  .description("run the bot")
  .addOption(configOption())
  .addOption(roleOption())
  .action(async (options: { config: string; role: Role }) => {
    (await import("../support/proxy.ts")).honourProxyVariables();
    await (await import("./start.ts")).startCommand(options);
  });

program
  .command("demo")
  .description("try tfchat on a sample repository, with no Slack account")
  .action(async () => {
    const { DEMO_PROGRAMS, ensurePrograms } = await import("./programs.ts");
    await ensurePrograms(DEMO_PROGRAMS);
    await (await import("./demo.ts")).demoCommand();
  });

program
  .command("init")
  .description("write a tfchat.yml and print the link that creates the Slack app")
  .addOption(configOption())
  .option("--url <url>", "the repository's git URL or path")
  .option("--channel <ids>", "the Slack channels in which it may be used")
  .option("--approvers <ids>", "the Slack users or user groups who approve")
  .option("--alone", "one person works alone, and approves their own plans")
  .option("--production <glob>", "roots that are applied only from the default branch")
  .option("--from-atlantis <file>", "translate this atlantis.yaml, which lies in a clone of the repository")
  .option("--server-config <file>", "the Atlantis server's repos.yaml, for --from-atlantis")
  .addOption(
    new Option("--isolation <mode>", "whether workers need the sandbox").choices(["bubblewrap", "none"]),
  )
  .option("-y, --yes", "ask nothing")
  .action(async (options: InitOptions) => (await import("./init.ts")).initCommand(options));

program
  .command("doctor")
  .description("check the configuration, Slack, git, engines and Redis, and say how to mend them")
  .addOption(configOption())
  .addOption(roleOption())
  .action(async (options: { config: string; role: Role }) => {
    (await import("../support/proxy.ts")).honourProxyVariables();
    await (await import("./doctor/doctor.ts")).doctorCommand(options);
  });

program
  .command("roots")
  .description("list the roots that tfchat finds in a local repository, and those that a branch would plan")
  .argument("[path]", "a clone or a bare repository", ".")
  .option("--ref <ref>", "the commit to read (default: HEAD)")
  .option("--since <ref>", "say which roots the changes since this commit affect")
  .option("--config <file>", "take the rules from this configuration file")
  .option("--json", "print JSON")
  .action(async (path: string, options: RootsOptions) =>
    (await import("./roots/roots.ts")).rootsCommand(path, options),
  );

program
  .command("audit")
  .description("print the audit log as JSON Lines")
  .addOption(configOption())
  .action(async (options: { config: string }) => (await import("./audit.ts")).auditCommand(options));

program
  .command("state-copy")
  .description("write the state as it was before a run's state rm or untaint to a file")
  .argument("<run>", "the run's ID, as its card shows it")
  .argument("<file>", "a new file")
  .addOption(configOption())
  .action(async (run: string, file: string, options: { config: string }) =>
    (await import("./state-copy.ts")).stateCopyCommand(run, file, options),
  );

program
  .command("recover")
  .description("repair a damaged store, and say what to check after a loss of data")
  .addOption(configOption())
  .option("--resume", "an admin has looked: let applies go on")
  .option("--discard", "if the embedded store is damaged, begin again with an empty one")
  .action(async (options: RecoverOptions) => (await import("./recover.ts")).recoverCommand(options));

program
  .command("review")
  .description("explain a plan: what it destroys, why, and the moved blocks that avoid it")
  .argument("<plan.json>", "the output of terraform show -json PLAN")
  .option("--json", "print JSON")
  .option("--code <dir>", "the folder that the plan was made in, to judge policies that it does not show")
  .action(async (file: string, options: { json?: boolean; code?: string }) =>
    (await import("./review.ts")).reviewCommand(file, options),
  );

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof Refusal)) throw error;
  process.stderr.write(`${error.message}\n`);
  process.exitCode = 1;
}
// A connection that will not close must not keep a bot alive that has finished.
process.stdout.write("", () => process.exit());
