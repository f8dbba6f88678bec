import { once } from "node:events";
import type { RequestListener, Server } from "node:http";
import express, { type ErrorRequestHandler } from "express";
import type { Environment } from "../config/environment.ts";
import { readWebhook } from "../github/webhooks.ts";
import { acceptWebhook } from "../jobs/pulls/events.ts";
import type { Latest, Services } from "../requests/services.ts";
import { messageOf, Refusal } from "../support/errors.ts";
import { registry } from "../support/metrics.ts";
import { measureStore } from "./gauges.ts";

const DEFAULT_PORT = 3000;
/** GitHub's own limit for a webhook. */
const LARGEST_WEBHOOK = "25mb";

export interface Routes {
  slackEvents: RequestListener | undefined;
  isReady: () => boolean;
}

/** The one listener: Slack in HTTP mode, GitHub's webhooks, health and metrics. */
export async function listen(
  services: Latest<Services>,
  environment: Environment,
  { slackEvents, isReady }: Routes,
): Promise<Server> {
  const { store, log } = services();
  const app = express().disable("x-powered-by");
  app.get("/healthz", async (_request, response) => {
    const healthy = await store.isAnswering();
    response
      .status(healthy ? 200 : 503)
      .type("text")
      .send(healthy ? "ok\n" : "Redis does not answer, or takes no writes\n");
  });
  app.get("/livez", (_request, response) => void response.type("text").send("ok\n"));
  app.get("/readyz", async (_request, response) => {
    const ready = isReady() && (await store.isAnswering());
    response
      .status(ready ? 200 : 503)
      .type("text")
      .send(ready ? "ready\n" : "not ready\n");
  });
  app.get("/metrics", async (_request, response) => {
    await measureStore(services());
    response.type(registry.contentType).send(await registry.metrics());
  });
  if (slackEvents) app.post("/slack/events", (request, response) => slackEvents(request, response));

  const secret = environment.github.webhookSecret;
  if (secret) {
    app.post(
      "/github/events",
      express.text({ type: "*/*", limit: LARGEST_WEBHOOK }),
      async (request, response) => {
        const signed = {
          signature: request.get("x-hub-signature-256"),
          event: request.get("x-github-event"),
        };
        const event = await readWebhook({ ...signed, secret, body: String(request.body ?? "") });
        if (event === "unsigned") response.sendStatus(401);
        else response.sendStatus(event === "ignored" || (await acceptWebhook(services(), event)) ? 202 : 503);
      },
    );
  }
  const onError: ErrorRequestHandler = (error: { status?: number }, request, response, _next) => {
    log.warn({ path: request.path, err: error }, "a request failed");
    response.sendStatus(error instanceof Refusal ? 400 : (error.status ?? 503));
  };

  const port = environment.port ?? DEFAULT_PORT;
  const server = app.use(onError).listen(port, environment.host);
  await once(server, "listening").catch((error: unknown) => {
    throw new Refusal(`Cannot listen on ${environment.host}:${port}: ${messageOf(error)}. Set HOST or PORT.`);
  });
  return server;
}
