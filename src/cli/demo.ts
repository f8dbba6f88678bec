import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startBot } from "../demo/bot-process.ts";
import { DEMO_WORKSPACE } from "../demo/cast.ts";
import { narrate, playPlainChange, seed } from "../demo/play.ts";
import { SampleRepository } from "../demo/sample-repository.ts";
import { SlackStandIn } from "../demo/slack/stand-in.ts";
import { Refusal } from "../support/errors.ts";
import { anyOf, OLDEST_ENGINES } from "./programs.ts";

export async function demoCommand(): Promise<void> {
  const interrupted = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(name, () => interrupted.abort(new Refusal("The demo was interrupted.")));
  }
  const cleanups: (() => Promise<void>)[] = [];
  try {
    const folder = await mkdtemp(join(tmpdir(), "tfchat-demo-"));
    cleanups.push(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
    const sample = await SampleRepository.create(folder, await installedEngine());
    const slack = await SlackStandIn.start({ ...DEMO_WORKSPACE, keepRequests: false });
    cleanups.push(() => slack.stop());

    narrate("Starting tfchat against a local stand-in for Slack…");
    const main = fileURLToPath(new URL("main.js", import.meta.url));
    const bot = await startBot({
      main,
      folder,
      configPath: sample.configPath,
      slackEnv: slack.env("socket"),
    });
    cleanups.push(bot.stop);
    const signal = AbortSignal.any([interrupted.signal, bot.ended]);
    await Promise.race([bot.ready, aborted(signal)]);
    signal.throwIfAborted();

    await seed({ slack, sample, signal });
    await playPlainChange({ slack, sample, signal });
    if (!process.stdout.isTTY) return;

    // React and the Markdown parser take a while to load, and only the page needs them.
    const { servePage } = await import("../demo/page/server.ts");
    const page = await servePage(slack, sample);
    cleanups.push(page.stop);
    narrate(`Your turn: open ${page.url}`);
    console.log(`The sample repository is ${sample.dir}. Ctrl-C stops the demo and removes it.`);
    await aborted(signal);
    if (!interrupted.signal.aborted) bot.ended.throwIfAborted();
  } finally {
    for (const cleanup of cleanups.toReversed()) await cleanup();
  }
}

/** One of the two has been seen to run. The terraform on PATH may still be old, or a version manager's empty shim. */
async function installedEngine(): Promise<"terraform" | "opentofu"> {
  const hasTerraform = await anyOf({ terraform: OLDEST_ENGINES.terraform })(process.env.PATH ?? "");
  return hasTerraform ? "terraform" : "opentofu";
}

async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, "abort");
}
