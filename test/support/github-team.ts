import type { Webhook } from "./github-payloads.ts";
import { GitHubStandIn } from "./github-stand-in.ts";
import { Team, type TeamOptions } from "./team.ts";

/** A team whose repository is on the GitHub stand-in, with the bot running. */
export async function startOnGitHub(options: TeamOptions, auth: "token" | "app" = "token") {
  const github = await GitHubStandIn.start();
  const team = await Team.create({
    ...options,
    repo: { github: "acme/infra", ...options.repo },
    env: { ...github.env(auth), PORT: "0", ...options.env },
  });
  team.atEnd(() => github.stop());
  const hosted = github.addRepository("acme/infra", team.repository);
  const bot = await team.startBot().catch(async (error) => {
    await team.stop();
    throw error;
  });
  const { port } = await bot.logged("tfchat is ready");
  const webhookUrl = `http://127.0.0.1:${port}/github/events`;
  const send = async (webhook: Webhook, delivery?: string) => {
    const { status } = await github.sendWebhook(webhookUrl, webhook, delivery);
    if (status !== 202) throw new Error(`The webhook was answered with ${status}`);
  };
  return { team, github, hosted, webhookUrl, send };
}
