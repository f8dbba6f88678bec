import { mkdtempSync } from "node:fs";
import { basename, join } from "node:path";
import { pino } from "pino";
import { parseConfig } from "../../src/config/load.ts";
import { rulesFor } from "../../src/config/rules.ts";
import type { Command } from "../../src/support/launcher.ts";
import { Redactor } from "../../src/support/redact.ts";
import { discoverRoots } from "../../src/discovery/layout.ts";
import { Engines } from "../../src/terraform/engines/engines.ts";
import { Isolation } from "../../src/terraform/sandbox/isolation.ts";
import { Workbench, type RootJob } from "../../src/terraform/workbench.ts";
import { GO_TUNING } from "../support/go-tuning.ts";
import { providerConfig } from "../support/providers.ts";
import type { Repository } from "../support/repository.ts";

export const WHOLE = { targets: [], replace: [], destroy: false };

type Request = Partial<RootJob> & { dir?: string };

interface Settings {
  /** The repository's keys in tfchat.yml. */
  repo?: object;
  limits?: object;
  env?: Record<string, string>;
  sharedWorkers?: boolean;
  dataDir?: string;
  isolation?: "bubblewrap" | "none";
}

let engines: Engines | undefined;

/** A worker with a data folder of its own, by default under bubblewrap where that works. */
export async function worker(remote: Pick<Repository, "dir" | "url" | "mirror">, settings: Settings = {}) {
  const dataDir = settings.dataDir ?? mkdtempSync(join(remote.dir, "data-"));
  const botEnv = {
    PATH: process.env.PATH ?? "",
    ...GO_TUNING,
    HOME: mkdtempSync(join(remote.dir, "home-")),
    TF_CLI_CONFIG_FILE: providerConfig(remote.dir),
    AWS_EC2_METADATA_DISABLED: "true",
    ...settings.env,
  };
  const infra = { url: remote.url, channels: ["C0INFRA"], approvers: ["U0SRE"], ...settings.repo };
  const config = parseConfig(JSON.stringify({ limits: settings.limits, repos: { infra } }), "tfchat.yml");
  const isolation = await Isolation.probe(settings.isolation ?? "auto", {
    env: botEnv,
    hidden: [dataDir],
  });
  /** The subcommands of the engine, Terragrunt and git that were started so far. */
  const started: string[] = [];
  /** All that was started, with the providers that were asked for their schemas. */
  const commands: Command[] = [];
  const wrap = isolation.wrap.bind(isolation);
  isolation.wrap = (command, access) => {
    const args = command.args.slice(command.args[0] === "run" ? command.args.indexOf("--") + 1 : 0);
    commands.push(command);
    if (command.file !== "/bin/sh" && !command.env.TF_PLUGIN_MAGIC_COOKIE)
      started.push(command.cwd.includes("/providers/") ? "install" : (args[0] ?? basename(command.file)));
    return wrap(command, access);
  };
  const mirrors = { terraform: "http://127.0.0.1:9", opentofu: "http://127.0.0.1:9" };
  engines ??= new Engines({ dir: join(dataDir, "engines"), env: botEnv, mirrors });
  const { sharedWorkers = false } = settings;
  const log = pino({ level: "silent" });
  const workbench = new Workbench({
    dataDir,
    limits: () => config.limits,
    botEnv,
    isolation,
    engines,
    sharedWorkers,
    log,
  });
  const mirror = remote.mirror();
  const redactor = new Redactor();
  const repo = config.repos.infra!;

  async function open({ dir = "app", branch = "main", workspace = "default", ...rest }: Request = {}) {
    const commit = rest.commit ?? (await mirror.fetch({ branch })).head!;
    await mirror.ensure([commit]);
    const { roots } = await discoverRoots(await mirror.tree(commit), repo);
    const root = roots.find((candidate) => candidate.dir === dir)!;
    const { signal } = new AbortController();
    const job = {
      config,
      repo: "infra",
      branch,
      mirror,
      commit,
      root,
      rules: rulesFor(repo, { dir, workspace }),
      redactor,
      signal,
    };
    return workbench.open({ ...job, workspace, phase: "plan", ...rest });
  }

  async function plan(request: Request = {}, options: object = {}) {
    const before = started.length;
    const folder = await open(request);
    try {
      const init = await folder.init();
      const result = await folder.plan({ ...WHOLE, ...options });
      const ran = started.slice(before);
      return { ...init, ...result, bundle: await folder.saved.bundle(), treeDir: folder.treeDir, ran };
    } finally {
      await folder.release();
    }
  }

  async function startApply(bundle: Buffer, request: Request = {}, id: string = crypto.randomUUID()) {
    const folder = await open({ ...request, phase: "apply", bundle });
    try {
      return await folder.readyApply(id);
    } finally {
      await folder.release();
    }
  }

  async function apply(bundle: Buffer, request: Request = {}) {
    const before = started.length;
    const running = await startApply(bundle, request);
    const outcome = await running.follow(() => {});
    await running.dismiss();
    return { ...outcome, ran: started.slice(before) };
  }

  const planAndApply = async (request: Request = {}) => apply((await plan(request)).bundle, request);
  return { workbench, dataDir, redactor, started, commands, open, plan, startApply, apply, planAndApply };
}
