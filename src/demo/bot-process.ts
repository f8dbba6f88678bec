import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { Refusal } from "../support/errors.ts";
import { freePort } from "./loopback.ts";

const READY = '"msg":"tfchat is ready"';
const LOG_LINES_KEPT = 20;

export interface BotProcess {
  ready: Promise<void>;
  /** Aborted when the bot ends, with a reason that holds its last log lines. */
  ended: AbortSignal;
  stop: () => Promise<void>;
}

/** Runs `tfchat start` with a home of its own and, of the user's variables, only PATH. */
export async function startBot(o: {
  main: string;
  configPath: string;
  folder: string;
  slackEnv: Record<string, string>;
}): Promise<BotProcess> {
  const home = join(o.folder, "home");
  await mkdir(home);
  const env = {
    ...o.slackEnv,
    PATH: process.env.PATH,
    HOME: home,
    HOST: "127.0.0.1",
    PORT: String(await freePort()),
    TFCHAT_DATA_DIR: join(o.folder, "data"),
    CHECKPOINT_DISABLE: "1",
  };
  // Detached, so that Ctrl-C reaches only the demo and the bot gets one signal, not two.
  const bot = execa(process.execPath, [o.main, "start", "--config", o.configPath], {
    cwd: o.folder,
    env,
    extendEnv: false,
    detached: true,
    stdin: "ignore",
    all: true,
    buffer: false,
    reject: false,
    forceKillAfterDelay: 30_000,
  });
  const terminate = () => bot.kill("SIGTERM");
  process.once("exit", terminate);

  const ended = new AbortController();
  const ready = new Promise<void>((resolve, reject) => {
    void (async () => {
      let log: string[] = [];
      for await (const line of bot.iterable({ from: "all" })) {
        log = [...log, line].slice(-LOG_LINES_KEPT);
        if (line.includes(READY)) resolve();
      }
      const reason = new Refusal(["The bot has stopped. Its last lines were:", ...log].join("\n"));
      ended.abort(reason);
      reject(reason);
    })();
  });
  const stop = async () => {
    process.off("exit", terminate);
    terminate();
    await bot;
  };
  return { ready, ended: ended.signal, stop };
}
