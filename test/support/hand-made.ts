import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { providerConfig } from "./providers.ts";
import { Team, type TeamOptions } from "./team.ts";

/** A file that Terraform manages and a test can edit by hand: the cheapest real drift. */
export function managedFile(team: Team, name: string) {
  const path = join(team.dir, `${name}.txt`);
  return {
    code: `resource "local_file" "${name}" {\n  filename = "${path}"\n  content  = "from code"\n}\n`,
    edit: () => writeFileSync(path, "by hand"),
    read: () => readFileSync(path, "utf8"),
  };
}

/** Starts a bot whose Terraform has the providers, and no sandbox between it and those files. */
export async function startWithFiles(options: TeamOptions) {
  const team = await Team.create({ ...options, config: { isolation: "none", ...options.config } });
  await team.startBot({ env: { TF_CLI_CONFIG_FILE: providerConfig(team.dir) } }).catch(async (error) => {
    await team.stop();
    throw error;
  });
  return team;
}
