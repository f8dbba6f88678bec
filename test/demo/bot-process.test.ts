import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startBot } from "../../src/demo/bot-process.ts";

async function start(script) {
  const folder = await mkdtemp(join(tmpdir(), "tfchat-bot-"));
  const main = join(folder, "main.cjs");
  await writeFile(main, script);
  const bot = await startBot({
    main,
    folder,
    configPath: "tfchat.yml",
    slackEnv: { SLACK_BOT_TOKEN: "demo" },
  });
  onTestFinished(async () => {
    await bot.stop();
    await rm(folder, { recursive: true });
  });
  return { bot, folder };
}

test("the bot gets none of the user's own settings", async () => {
  for (const name of ["SLACK_BOT_TOKEN", "REDIS_URL", "GITHUB_TOKEN", "AWS_PROFILE"])
    vi.stubEnv(name, "users-own");
  onTestFinished(() => vi.unstubAllEnvs());
  const { bot, folder } = await start(`
    require("node:fs").writeFileSync("env.json", JSON.stringify(process.env));
    console.log(JSON.stringify({ msg: "tfchat is ready" }));
    setInterval(() => {}, 1000);`);
  await bot.ready;
  const env = JSON.parse(await readFile(join(folder, "env.json"), "utf8"));
  expect(Object.values(env)).not.toContain("users-own");
  expect(env).toMatchObject({ SLACK_BOT_TOKEN: "demo", HOME: join(folder, "home"), HOST: "127.0.0.1" });
});

test("a bot that cannot start says why", async () => {
  const { bot } = await start('console.error("No valkey-server on PATH"); process.exitCode = 1;');
  await expect(bot.ready).rejects.toThrow("No valkey-server on PATH");
  expect(bot.ended.aborted).toBe(true);
});
