import { existsSync } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { dirname, relative, resolve } from "node:path";
import { createInterface } from "node:readline";
import { parse } from "yaml";
import { z } from "zod";
import { channel, dirGlob, person } from "../config/values.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { type Answers, starterConfig } from "./init-template.ts";
import { packageFile } from "./package-files.ts";
import { whyNoSandbox } from "./sandbox.ts";

/** What a flag does not answer is asked, unless `yes` is set. */
export interface InitOptions {
  config?: string;
  url?: string;
  channel?: string;
  approvers?: string;
  alone?: boolean;
  production?: string;
  fromAtlantis?: string;
  serverConfig?: string;
  isolation?: Answers["isolation"];
  yes?: boolean;
}

const listOf = (item: z.ZodType<string, string>) =>
  z
    .string()
    // A comma inside {a,b} belongs to its glob.
    .transform((typed) => typed.split(/[\s,]+(?![^{]*\})/).filter(Boolean))
    .pipe(z.array(item));

const yesOrNo = z.stringbool({
  truthy: ["y", "yes", "true"],
  falsy: ["", "n", "no", "false"],
  error: "must be yes or no",
});

export async function initCommand(options: InitOptions): Promise<void> {
  const path = options.config ?? "tfchat.yml";
  if (existsSync(path))
    throw new Refusal(`${path} already exists. Edit it, or name another file with --config.`);

  const { fromAtlantis, serverConfig } = options;
  if (serverConfig !== undefined && fromAtlantis === undefined)
    throw new Refusal(
      "--server-config goes with --from-atlantis. Give that one atlantis.yaml, or the clone's folder.",
    );
  const migration =
    fromAtlantis === undefined
      ? undefined
      : await (await import("./atlantis/migration.ts")).startMigration(fromAtlantis, serverConfig);

  const answers = await interview({ ...options, url: options.url ?? migration?.url });
  const translated = await migration?.translate(answers);
  const schemaPath = relative(dirname(resolve(path)), packageFile("tfchat.schema.json"));
  await writeFile(path, starterConfig(answers, schemaPath, translated), { flag: "wx" }).catch(
    async (error: NodeJS.ErrnoException) => {
      // Half a config could still load, without its last rules.
      if (error.syscall === "write") await rm(path, { force: true });
      throw new Refusal(`Cannot write ${path}: ${messageOf(error)}`);
    },
  );

  const blanks = (["url", "channels", "approvers"] as const).filter((key) => answers[key].length === 0);
  const configFlag = path === "tfchat.yml" ? "" : ` --config ${path}`;
  if (translated) process.stdout.write(`\n${translated.report.join("\n")}\n`);
  process.stdout.write(`
Wrote ${path}.${blanks.length > 0 ? ` Fill in ${blanks.join(", ")}.` : ""}

1. Create the Slack app:

   ${await appLink()}

2. Install it to your workspace, and set SLACK_BOT_TOKEN to its bot token (xoxb-…).
3. Under Basic Information, make an app-level token with connections:write, and set SLACK_APP_TOKEN to it.
4. In your channel, type: /invite @tfchat
5. Run tfchat doctor${configFlag}, then tfchat start${configFlag}.
`);
}

async function interview(options: InitOptions): Promise<Answers> {
  const { stdin, stdout } = process;
  const terminal = createInterface({ input: stdin, output: stdin.isTTY ? stdout : undefined });
  terminal.on("SIGINT", () => process.exit(130));
  // readline's question() drops piped lines that arrive before it is asked.
  const lines = terminal[Symbol.asyncIterator]();
  let ended = options.yes === true;

  async function reply(question: string): Promise<string> {
    if (ended) return "";
    if (stdin.isTTY) {
      terminal.setPrompt(`${question} `);
      terminal.prompt();
    } else {
      stdout.write(`${question}\n`);
    }
    const line = await lines.next();
    ended = line.done === true;
    return line.done ? "" : line.value;
  }

  async function ask<T>(question: string, given: string | undefined, schema: z.ZodType<T>): Promise<T> {
    const typed = (given ?? (await reply(question))).trim();
    const answer = schema.safeParse(typed);
    if (answer.success) return answer.data;
    const mistake = `"${typed}" ${answer.error.issues[0]?.message}.`;
    if (given !== undefined || !stdin.isTTY) throw new Refusal(`${mistake} Nothing was written.`);
    stdout.write(`${mistake}\n`);
    return ask(question, undefined, schema);
  }

  async function production(): Promise<string[]> {
    const offer = "Apply production only from the default branch? [y/N]";
    if (options.production === undefined && !(await ask(offer, undefined, yesOrNo))) return [];
    const usual = "**/{prod,production}/**";
    const globs = await ask(
      `Which directories are production? [${usual}]`,
      options.production,
      listOf(dirGlob),
    );
    // Someone who answers "prod" means the roots beneath it too.
    return globs.length > 0 ? globs.map((glob) => (/^\.$|\*\*$/.test(glob) ? glob : `${glob}/**`)) : [usual];
  }

  async function isolation(): Promise<Answers["isolation"]> {
    const reason = await whyNoSandbox();
    if (!reason) return "bubblewrap";
    stdout.write(
      `A worker starts only with its sandbox, but ${reason}. tfchat doctor says how to allow it.\n` +
        "Without it, whoever may plan can read the bot's tokens and change its store.\n",
    );
    return (await ask("Run without the sandbox? [y/N]", undefined, yesOrNo)) ? "none" : "bubblewrap";
  }

  try {
    return {
      url: await ask("Git URL of your Terraform repository:", options.url, z.string()),
      channels: await ask("ID of the Slack channel to work in (C…):", options.channel, listOf(channel)),
      approvers: await ask(
        "IDs of the people (U…) or groups (S…) who approve:",
        options.approvers,
        listOf(person),
      ),
      alone: await ask(
        "Do you work alone, and approve your own plans? [y/N]",
        options.alone?.toString(),
        yesOrNo,
      ),
      production: await production(),
      isolation: options.isolation ?? (await isolation()),
    };
  } finally {
    terminal.close();
  }
}

async function appLink(): Promise<string> {
  const manifest: unknown = parse(await readFile(packageFile("manifest.yml"), "utf8"));
  return `https://api.slack.com/apps?new_app=1&manifest_json=${encodeURIComponent(JSON.stringify(manifest))}`;
}
